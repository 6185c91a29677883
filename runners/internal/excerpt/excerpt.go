// Package excerpt cuts text to a number of bytes without splitting a character. It imports nothing of Spool's.
package excerpt

import "unicode/utf8"

// Head returns at most the first n bytes, and splits no character.
func Head(s string, n int) string {
	if n >= len(s) {
		return s
	}
	return s[:RuneStart(s, max(n, 0))]
}

// Tail returns at most the last n bytes, and splits no character.
func Tail(s string, n int) string {
	if n >= len(s) {
		return s
	}
	i := len(s) - max(n, 0)
	for end := min(i+utf8.UTFMax-1, len(s)); i < end && !utf8.RuneStart(s[i]); {
		i++
	}
	return s[i:]
}

// RuneStart moves i back to the start of its character. In bytes that are not UTF-8 it may stay.
func RuneStart(s string, i int) int {
	for j := i; j < len(s) && j >= 0 && j > i-utf8.UTFMax; j-- {
		if utf8.RuneStart(s[j]) {
			return j
		}
	}
	return i
}

// Marked is [Head], with a mark after it if more followed.
func Marked(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Head(s, n) + "…"
}
