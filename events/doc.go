// Package events defines what Spool stores: events, the commits that hold
// them, the hash chain that links commits, and the commands that clients send.
//
// It does no I/O and imports no other Spool package. docs/reference/format.md describes
// the stored format, which the files in testdata pin.
package events
