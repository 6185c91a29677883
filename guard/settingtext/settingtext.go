// Package settingtext reads and writes the values of settings as people spell them
// in flags, variables, configuration files and agent definitions.
package settingtext

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// ErrEmpty refuses an empty value, so that an unset shell variable does not pass for a setting that was left out.
var ErrEmpty = errors.New("it is empty: give a value")

// Parse stores a value in s, or for a list appends it. It checks the spelling, and leaves the rest to [events.Settings.Validate].
func Parse(row *events.Setting, s *events.Settings, text string) error {
	if row.AddsUp() {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		return ErrEmpty
	}
	parsed, err := parse(row, text)
	if err != nil {
		return err
	}
	field, value := row.Value(s), reflect.ValueOf(parsed)
	switch {
	case row.Form == events.FormModels:
		field.Set(reflect.AppendSlice(field, value))
	case row.AddsUp():
		field.Set(reflect.Append(field, value.Convert(field.Type().Elem())))
	default:
		field.Set(value.Convert(field.Type()))
	}
	return nil
}

func parse(row *events.Setting, text string) (any, error) {
	switch row.Form {
	case events.FormText, events.FormTexts, events.FormModel:
		return text, nil
	case events.FormWord:
		return strings.ToLower(text), nil
	case events.FormBool:
		return guard.ParseBool(text)
	case events.FormOffSwitch:
		off, err := guard.ParseBool(text)
		if off {
			return events.Off, err
		}
		return events.On, err
	case events.FormCount:
		return ParseCount(text)
	case events.FormCountOrZero:
		n, err := ParseWhole(text)
		return cmp.Or(n, events.None), err
	case events.FormDollars:
		amount, err := ParseDollars(text)
		return cmp.Or(amount, events.None), err
	case events.FormDuration:
		return guard.ParseDuration(text)
	case events.FormSize:
		return parseSize(text, float64(cmp.Or(row.Most, maxSize)))
	case events.FormModels:
		return parseModels(text)
	case events.FormRules:
		return text, checkRuleSpaces(text)
	case events.FormPorts:
		return parsePort(text)
	case events.FormVariables:
		return text, CheckVariable(text)
	default:
		return nil, fmt.Errorf("%s cannot be written as one value", row.Key)
	}
}

// Format returns the value that s has for a setting as [Parse] reads it, with one text for each item of a list.
func Format(row *events.Setting, s *events.Settings) (texts []string) {
	value := row.Value(s)
	switch {
	case !row.IsSet(s):
		return nil
	case value.Kind() == reflect.Slice:
		for _, item := range value.Seq2() {
			texts = append(texts, fmt.Sprint(item))
		}
		return texts
	case row.Form == events.FormOffSwitch:
		return []string{strconv.FormatBool(value.String() == string(events.Off))}
	case row.Form == events.FormDuration:
		return []string{time.Duration(value.Int()).String()}
	case row.Form == events.FormSize:
		return []string{FormatSize(value.Int())}
	case value.CanInt():
		return []string{strconv.FormatInt(max(value.Int(), 0), 10)}
	case value.CanFloat():
		return []string{strconv.FormatFloat(max(value.Float(), 0), 'f', -1, 64)}
	default:
		return []string{fmt.Sprint(value)}
	}
}

// Default describes what holds if a setting is not given, or returns "" if nothing does.
func Default(row *events.Setting) string {
	defaults := events.DefaultSettings()
	defaults.Limits = defaults.Limits.OrDefault()
	return cmp.Or(row.Default, strings.Join(Format(row, &defaults), ", "))
}

// ParseCount reads a whole number above 0.
func ParseCount(text string) (int, error) {
	n, err := ParseWhole(text)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.80q is not a whole number above 0", text)
	}
	return n, nil
}

// ParseWhole reads a whole number from 0 up.
func ParseWhole(text string) (int, error) {
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%.80q is not a whole number from 0 up", text)
	}
	return n, nil
}

// ParseDollars reads an amount from 0 up.
func ParseDollars(text string) (float64, error) {
	amount, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimPrefix(text, "$")), 64)
	if err != nil || (events.Profile{Input: amount}).Validate() != nil {
		return 0, fmt.Errorf("%.80q is not an amount of dollars from 0 up: write it like 2.50", text)
	}
	return amount, nil
}

// maxSize bounds a size whose row has no bound, so that it fits an int64.
const maxSize = 1 << 50

// sizeUnits are as GNU tools read them.
var sizeUnits = map[string]float64{
	"": 1, "b": 1, "k": 1 << 10, "kib": 1 << 10, "kb": 1e3, "m": 1 << 20, "mib": 1 << 20, "mb": 1e6, "g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
}

func parseSize(text string, most float64) (int64, error) {
	compact := strings.ToLower(strings.NewReplacer("_", "", " ", "").Replace(text))
	unit := strings.TrimLeft(compact, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(compact, unit), 64)
	n *= sizeUnits[unit]
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("%.80q is not a size from 1 byte to %s: write it like 2MiB or 500k", text, FormatSize(int64(most)))
	}
	return int64(n), nil
}

// FormatSize writes a number of bytes in the largest unit that divides it.
func FormatSize(n int64) string {
	for _, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := int64(sizeUnits[strings.ToLower(unit)]); n%size == 0 {
			return strconv.FormatInt(n/size, 10) + unit
		}
	}
	return strconv.FormatInt(n, 10)
}

func parseModels(text string) ([]events.ModelRef, error) {
	refs := events.ParseModels(text)
	if len(refs) == 0 {
		return nil, ErrEmpty
	}
	return refs, nil
}

// checkRuleSpaces refuses the spaces that come with text copied from a web page: a deny rule with one looks right and matches nothing.
func checkRuleSpaces(rule string) error {
	if strings.ContainsAny(rule, "\u00a0\u200b\ufeff") {
		return fmt.Errorf("rule %.120q holds a no-break or zero-width space: type it again, or write * in its place", rule)
	}
	return nil
}

func parsePort(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.80q is not a port: give a number from 1 to 65535", text)
	}
	return n, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// CheckVariable checks the name of an environment variable. Its error does not quote the text, which may be the secret itself.
func CheckVariable(name string) error {
	if !variableName.MatchString(name) {
		return errors.New("this is not the name of an environment variable: give a name such as DEPLOY_TOKEN, and not its value")
	}
	return nil
}
