package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/api"
	"github.com/spool-runtime/spool/events"
)

// ownToken is the name of the token that is not from a list.
const ownToken = "serve"

// loadTokens gives the API its tokens, and returns the one that is not from a list, if there is one.
func (a *app) loadTokens(setup *api.Config) (own string, err error) {
	setup.Tokens = api.Tokens{}
	if a.tokensFile != "" {
		text, err := readSmallFile(a.tokensFile)
		if err != nil {
			return "", events.Invalidf("cannot read the tokens from %s (%v): check the path", a.tokensFile, err)
		}
		if err := setup.Tokens.Read(text); err != nil {
			return "", events.Invalidf("%s:%v", a.tokensFile, err)
		}
	}
	from := "SPOOL_TOKEN"
	own = strings.TrimSpace(os.Getenv(from))
	switch {
	case own != "":
	case len(setup.Tokens) > 0:
		return "", nil
	case a.tokensFile != "":
		return "", events.Invalidf("%s has no token: add a line `NAME TOKEN`", a.tokensFile)
	default:
		from = filepath.Join(a.config.Data, "token")
		if own, err = keptToken(from); err != nil {
			return "", fmt.Errorf("cannot keep a token (%w): set SPOOL_TOKEN, or choose a data directory that you can write to", err)
		}
		setup.Logger.Info("requests need the token", "file", from)
	}
	if err := setup.Tokens.Add(api.Token{Name: ownToken, Secret: own}); err != nil {
		return "", events.Invalidf("%s: %v", from, err)
	}
	return own, nil
}

// keptToken makes the file if it is missing, or if a crash has left it empty.
func keptToken(name string) (string, error) {
	text, err := readSmallFile(name)
	text = strings.TrimSpace(text)
	if text != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return "", err
	}
	token := rand.Text()
	return token, os.WriteFile(name, []byte(token+"\n"), 0o600)
}
