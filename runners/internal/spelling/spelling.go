// Package spelling compares the keys of files that people write. It imports nothing of Spool's.
package spelling

import "strings"

var separators = strings.NewReplacer("_", "", "-", "")

// Fold makes startup_timeout, startupTimeout and Startup-Timeout one word.
func Fold(key string) string { return separators.Replace(strings.ToLower(key)) }
