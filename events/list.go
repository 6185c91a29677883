package events

import (
	"reflect"
	"slices"
)

// The lists in the settings are bounded by their total size, so that a command fits in a message.
const (
	maxRulesSize = 128 << 10
	maxListSize  = 16 << 10
)

// union returns a with what it lacks of b, and modifies neither.
func union[T comparable](a, b []T) []T {
	if len(b) == 0 {
		return a
	}
	a = slices.Clip(a)
	seen := make(map[T]bool, len(a)+len(b))
	for _, item := range a {
		seen[item] = true
	}
	for _, item := range b {
		if !seen[item] {
			a, seen[item] = append(a, item), true
		}
	}
	return a
}

// replacedList returns change in place of list, unless change is empty.
func replacedList[T any](list, change []T) []T {
	if len(change) == 0 {
		return list
	}
	return change
}

func validateList[T ~string](what string, list []T, limit int) error {
	size := 0
	for _, item := range list {
		size += len(item) + 1
	}
	if size > limit {
		return Invalidf("the %s come to over %d KiB: shorten them", what, limit>>10)
	}
	return nil
}

func isZero[T Permissions | Sandbox | Web | Settings](value T) bool {
	return reflect.ValueOf(value).IsZero()
}
