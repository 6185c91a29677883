package prompt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events/text/tree"
)

var validVersion = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]{0,63}$`)

const versionRule = "up to 64 letters, digits, dots, hyphens, underscores and plus signs"

// reference names a definition. With no version it means the first that is found.
type reference struct{ slug, version string }

func parseReference(text string) (reference, bool) {
	slug, version, pinned := strings.Cut(text, "@")
	return reference{slug, version}, !pinned || validVersion.MatchString(version)
}

func (r reference) String() string {
	if r.version == "" {
		return r.slug
	}
	return r.slug + "@" + r.version
}

// wantedChild is an item of a definition's children, before it is looked up.
type wantedChild struct {
	ref   reference
	alias string
	line  int
}

const childForms = "write SLUG or SLUG@VERSION, then `as ALIAS` for another name, with commas between children"

var childText = regexp.MustCompile(`^(\S+)(?:\s+(?i:as)\s+(\S+))?$`)

func (d *definition) children(field tree.Node) error {
	if field.Kind != tree.Null {
		d.wanted = []wantedChild{}
	}
	for _, item := range field.Items() {
		if item.Kind == tree.Mapping {
			if err := d.childMapping(item); err != nil {
				return err
			}
			continue
		}
		text, err := d.text(item)
		if err != nil {
			return err
		}
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
			switch match := childText.FindStringSubmatch(strings.TrimSpace(part)); {
			case match != nil:
				err = d.want(match[1], match[2], item.Line)
			case strings.TrimSpace(part) != "":
				err = d.file.errorAt(item.Line, fmt.Sprintf("%.80q is not a child: %s", strings.TrimSpace(part), childForms))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *definition) childMapping(item tree.Node) error {
	var slug, version, alias string
	err := d.apply(item.Children, []key{{"slug", d.prose(&slug)}, {"version", d.prose(&version)}, {"alias", d.prose(&alias)}})
	if err != nil {
		return err
	}
	if slug == "" {
		return d.file.errorAt(item.Line, "this child has no slug: "+childForms)
	}
	return d.want(reference{slug, version}.String(), alias, item.Line)
}

func (d *definition) want(text, alias string, line int) error {
	ref, ok := parseReference(text)
	if !ok {
		return d.file.errorAt(line, fmt.Sprintf("%.80q has no valid version after the @: write it in %s", text, versionRule))
	}
	if alias != "" && !validName(alias) {
		return d.file.errorAt(line, fmt.Sprintf("alias %.80q is not valid: use %s", alias, nameRule))
	}
	child := wantedChild{ref: ref, alias: cmp.Or(alias, ref.slug), line: line}
	switch i := slices.IndexFunc(d.wanted, func(c wantedChild) bool { return c.alias == child.alias }); {
	case i >= 0 && d.wanted[i].ref != ref:
		return d.file.errorAt(line, fmt.Sprintf("two children are called %.80q, the other on line %d: add `as ALIAS` to one", child.alias, d.wanted[i].line))
	case i >= 0:
	case len(d.wanted) == maxOffers:
		return d.file.errorAt(line, fmt.Sprintf("there are over %d children: remove some", maxOffers))
	default:
		d.wanted = append(d.wanted, child)
	}
	return nil
}
