package guard

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Credential is a value that a file of settings has in the place of a key or a password. Unlike
// a secret that the user has named, it can be an ordinary word, such as the password of a local database.
type Credential struct {
	Name, Value string
	// Before and After are the text around the value, by which it is known if it is an ordinary word.
	Before, After string
}

var (
	secretName = regexp.MustCompile(`(?i)(key|token|secret|password|passwd|passphrase|credential|cookie|authorization|signature)s?([^a-z]|$)` +
		`|(^|[^a-z])(auth|pat|pass|pwd|sig|dsn)([^a-z]|$)`)
	// harmlessName is for KEY_FILE and the like, whose values are paths or names and would be replaced wherever they occur.
	harmlessName = regexp.MustCompile(`(?i)[_-](file|path|dir|url|uri|endpoint|type|mode|method|name|env|command|budget)$|max_?\w*tokens$|^signingkey$`)

	// namedValue is NAME=VALUE, NAME: VALUE with or without quotes, or a flag with its value next in a list.
	namedValue  = regexp.MustCompile(`([A-Za-z][\w.-]*)("?\s*[:=]\s*["']?|",\s*")((?i:(?:bearer|basic|token) +)?)([^\s"',&\\\[{][^\s"',&\\]*)`)
	urlPassword = regexp.MustCompile(`(?i)[a-z][a-z0-9+.-]*://([^\s"'/:@]*:)?([^\s"'/@]+)@`)
	schemeValue = regexp.MustCompile(`(?i)\b(?:bearer|basic) +([\w.~+/=-]{16,})`)
	// ordinaryWord matches a value that may well occur with another meaning.
	ordinaryWord = regexp.MustCompile(`^(.{0,7}|[a-z_-]{8,12}|[A-Z][a-z]{7,11})$`)
)

// NamesCredential reports whether a variable, a header or a flag is named like one.
func NamesCredential(name string) bool {
	return secretName.MatchString(name) && !harmlessName.MatchString(name)
}

// FindCredentials returns those in the text of a file of settings, whatever its syntax.
func FindCredentials(text string) (found []Credential) {
	add := func(c Credential) {
		// With a dollar sign, it names the variable that holds the value.
		if c.Value != "" && !strings.HasPrefix(c.Value, "$") && !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	for _, m := range urlPassword.FindAllStringSubmatch(text, -1) {
		// A user without a password is a token, unless it is a name such as git.
		if m[1] != "" || len(m[2]) >= minTokenSize {
			decoded, _ := url.PathUnescape(m[2]) // empty if it does not decode
			add(Credential{Name: "URL_PASSWORD", Value: m[2], Before: "://" + m[1], After: "@"})
			add(Credential{Name: "URL_PASSWORD", Value: decoded, Before: "://" + m[1], After: "@"})
		}
	}
	for _, m := range schemeValue.FindAllStringSubmatch(text, -1) {
		add(Credential{Name: "AUTHORIZATION", Value: m[1]})
	}
	// A value can hold a further name, as a URL does in its query, so the search goes on from the start of each.
	for at := 0; ; {
		m := namedValue.FindStringSubmatchIndex(text[at:])
		if m == nil {
			return found
		}
		name, value := text[at+m[2]:at+m[3]], text[at+m[8]:at+m[9]]
		isListItem := strings.HasPrefix(text[at+m[4]:], `",`) && !strings.HasSuffix(text[:at+m[2]], "-")
		if NamesCredential(name) && !isListItem && len(value) >= minSecretSize && !strings.HasPrefix(value, "-") {
			add(Credential{Name: strings.ToUpper(name), Value: value, Before: text[at+m[2] : at+m[8]]})
		}
		at += m[8]
	}
}

// WithCredentials returns a redactor for r's values and more. One that is an ordinary word is replaced only where it has its context.
func (r *Redactor) WithCredentials(list []Credential) *Redactor {
	var forms []form
	for _, c := range list {
		placeholder := placeholderFor(c.Name)
		if !ordinaryWord.MatchString(c.Value) {
			forms = append(forms, formsOf(c.Value, placeholder)...)
		} else if c.Before != "" {
			forms = append(forms, form{text: c.Before + c.Value + c.After, placeholder: placeholder, replacement: c.Before + placeholder + c.After})
		}
	}
	return r.withForms(forms)
}
