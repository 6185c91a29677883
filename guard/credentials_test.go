package guard_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/guard"
)

func TestCredentialsAreReplacedWhole(t *testing.T) {
	t.Parallel()
	// Each secret stands between « and ».
	for _, marked := range []string{
		`{"DB_PASSWORD":"«Xy7&kq93LmZp0»","API_KEY": "«a, b and c 123»"}`,
		`{"secret": "«ab\"cd\\ef'123»", "PGPASSWORD": "«abc12»", "token": "«-x7Kq93LmZ»"}`,
		`{"args": ["--token", "«tok&en-12345»", "--api-key=«ab&cd,ef123»", "--no-auth", "--verbose-output"]}`,
		`{"Authorization": "Bearer «abc.DEF-123456»", "VAULT_SECRET_ID": "«0a1b2c3d-4e5f»"}`,
		`"PG":"postgres://u:«p@ssw0rd99»@h/db" "x": "postgresql://me@corp:«postgres»@localhost/dev"`,
		`"url":"https://mcp.example/api/mcp/s/«ZmFrZXNlY3JldDEyMzQ1Njc4OTA»/mcp"`,
		`"SLACK_WEBHOOK_URL":"https://hooks.example/services/T0/B0/«abcDEF123456abcDEF123456»"`,
		`https://h.example/«3f2b8c1e-9d4a-4c7e-b1f0-6a5d2e8c9b47»/sse?api_key=«abcdefgh123»&mode=fast`,
		`"GH": "«ghp_x7Kq93LmZp0Tt4Rw8Yb2Nc6V»", "db": "Server=h;Password=«p&ss,w0rd!»;Port=1"`,
		"password: «Xy7&kq,93Lm»\nother: {token: «abcdefgh123», x: y}\nsecret = '«a \"b\" c 1234»'\npass: \"«$2b$10$abcdefgh»\"",
		`"API_KEY": "${API_KEY}", "TOKEN": "$MY_TOKEN", "auth": true, "KEY_FILE": "/etc/keys/a.pem", "keys": ["abcdefghij1"]`,
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		var want strings.Builder
		for part := range strings.SplitSeq(marked, "»") {
			before, _, secret := strings.Cut(part, "«")
			want.WriteString(before)
			if secret {
				want.WriteString("[REDACTED:X]")
			}
		}
		found := guard.FindCredentials(text)
		for i := range found {
			found[i].Name = "X"
		}
		if diff := cmp.Diff(want.String(), guard.NewRedactor(nil).WithCredentials(found).Text(text)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestOrdinarySettingsAreNotReplacedElsewhere(t *testing.T) {
	t.Parallel()
	const commit = "95f8fd2a6c1e4b7d8093aa17c2e5f60b4d3c9e81"
	names := []string{"my-project-2024-backend", "MyAwesomeProject2024Backend", "k8s-s3-ec2-deploy-scripts", "terraform-aws-eks-v2", "claude-3-5-sonnet-20241022",
		"modelcontextprotocol", "TypeScriptStarterKit", "python3-oauth2-utils", "cuda12_pytorch2_x86_64", commit}
	settings := `{"JIRA_PROJECT_KEY":"PLATFORM","AUTH_HOST":"localhost:3000","AUTH_CLIENT_ID":"web-frontend-app","API_KEY":"CHANGEME","AUTH_SERVER":"localhost:4000",
		"DB":"postgresql://postgres:postgres@localhost/dev"} https://git.example/org/` + strings.Join(names, "/")
	text := "PLATFORM=linux http://localhost:3000/ localhost:4000 web-frontend-app CHANGEME postgres " + strings.Join(names, " ")
	if diff := cmp.Diff(text, guard.NewRedactor(nil).WithCredentials(guard.FindCredentials(settings)).Text(text)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLong_RandomTokensInURLsAreFound(t *testing.T) {
	t.Parallel()
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []struct {
		letters string
		size    int
	}{{digits + lower + upper, 24}, {digits + lower + upper + "-_", 43}, {digits + lower, 32}, {digits + "abcdef", 32}} {
		missed := 0
		for range 2000 {
			token := make([]byte, kind.size)
			for i := range token {
				token[i] = kind.letters[random.IntN(len(kind.letters))]
			}
			if len(guard.FindCredentials("https://h.example/"+string(token))) == 0 {
				missed++
			}
		}
		t.Logf("%d of 2000 tokens of %d from %q look like names", missed, kind.size, kind.letters)
		if missed > 20 {
			t.Fail()
		}
	}
}
