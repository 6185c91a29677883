package cli

import (
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) auditKeygenCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key that signs your commands, or seals",
		Long: "Write an Ed25519 key in OpenSSH's format, and its public half beside it as .pub. Print the line that\n" +
			"a runner's allowed signers need in order to record your commands as proven. No key is ever replaced.",
		Example: "  spool audit keygen >> ~/.config/spool/allowed_signers\n  spool audit keygen --out seal.key",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			name, actor := cmp.Or(out, signingKeyFile.path()), client.New(nil, client.Config{}).Actor()
			public, err := writeKey(name, actor)
			if errors.Is(err, fs.ErrExist) {
				return events.Invalidf("%s or its .pub exists, and a key is never replaced: move it away, or name another file with --out", name)
			} else if err != nil {
				return fmt.Errorf("cannot write the key (%w): name another file with --out", err)
			}
			line := string(actor) + " " + public
			if strings.ContainsAny(string(actor), " \t") {
				line = `"` + string(actor) + `" ` + public
			}
			if a.json {
				a.out.JSON(struct {
					Key       string       `json:"key"`
					PublicKey string       `json:"public_key"`
					Actor     events.Actor `json:"actor"`
					Signer    string       `json:"signer"`
				}{name, public, actor, line})
				return nil
			}
			a.out.Line(screen.Plain, "%s", line)
			a.progress.Line(screen.Plain, "wrote %s and %[1]s.pub", name)
			if name == signingKeyFile.path() {
				a.progress.Line(screen.Plain, "Your commands are signed from now on. They count as proven where that line is among the allowed signers: here, in %s", signersFile.path())
			}
			return nil
		},
	}
	cmd.Flags().VarP(config.Path(&out), "out", "o", "write the key to `FILE` (default: $SPOOL_SIGNING_KEY, or signing_key in the configuration directory)")
	return cmd
}

// writeKey returns the public key, as OpenSSH writes it.
func writeKey(name string, actor events.Actor) (string, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(key, string(actor))
	if err != nil {
		return "", err
	}
	parsed, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return "", err
	}
	if err := writeNew(name, pem.EncodeToMemory(block), 0o600); err != nil {
		return "", err
	}
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(parsed)))
	if err := writeNew(name+".pub", fmt.Appendf(nil, "%s %s\n", public, actor), 0o644); err != nil {
		return "", errors.Join(err, os.Remove(name))
	}
	return public, nil
}

func writeNew(name string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
