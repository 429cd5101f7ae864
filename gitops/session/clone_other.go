//go:build !linux && !darwin

package session

import (
	"errors"
	"os"
)

func cloneFile(*os.File, string) error { return errors.ErrUnsupported }
