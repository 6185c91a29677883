package sandbox

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/sandbox/internal/process"
)

// Confinement names the mechanism that confines commands on this machine, or says why none can.
func Confinement() (mechanism string, err error) {
	return "", errors.New("this build cannot confine commands; pass --no-sandbox")
}


type enclosure struct{}

func (*enclosure) close() {}

func (*Shell) confine(context.Context, ShellOptions) (process.Launcher, environment, error) {
	_, err := Confinement()
	return nil, nil, err
}
