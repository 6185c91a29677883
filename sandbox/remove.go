package sandbox

import "github.com/spool-runtime/spool/sandbox/internal/confine"

// RemoveAll is [os.RemoveAll] for a tree in which commands have made read-only directories, as Go's module cache is.
func RemoveAll(dir string) error { return confine.RemoveAll(dir) }
