package embedded

import (
	"errors"
	"os"
)

// takeReadLease fails, because macOS gives leases only to its own file server.
func takeReadLease(*os.File) error { return errors.ErrUnsupported }

func writerWaits(*os.File) bool { return false }

func dropLease(*os.File) {}
