package agentexport

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/agentexport/merge"
)

const recordsFormat = 1

// records is the content of [guard.GrantsFile].
type records struct {
	Format  int                      `json:"format"`
	Exports map[guard.Runtime]record `json:"exports"`
}

// record is the last export for a runtime.
type record struct {
	Agent       string      `json:"agent"`
	Fingerprint events.Hash `json:"fingerprint"`
	// Tools are the root's grants, and Children those of the agents below it.
	Tools    []string            `json:"tools"`
	Children map[string][]string `json:"children,omitempty"`
	// Files and Settings are what the next export may replace or remove, unless it has been edited.
	Files    map[string]events.Hash     `json:"files,omitempty"`
	Settings map[string][]merge.Setting `json:"settings,omitempty"`
}

func (d *destination) readRecords() (err error) {
	d.records = records{Format: recordsFormat}
	if d.recorded, err = d.Read(guard.GrantsFile); err != nil {
		return err
	}
	if d.recorded.Exists {
		d.records.Format = 0
		if json.Unmarshal(text.Decode(d.recorded.Data), &d.records) != nil || d.records.Format != recordsFormat {
			return events.Invalidf("%s is not the record of an export by this version of Spool: move it away", filepath.Join(d.Path, guard.GrantsFile))
		}
	}
	if d.records.Exports == nil {
		d.records.Exports = map[guard.Runtime]record{}
	}
	return nil
}

// copied reports whether an export for another runtime than Spool wrote a file.
func (d *destination) copied(path string) bool {
	for runtime, r := range d.records.Exports {
		if _, ok := r.Files[path]; ok && runtime != guard.Spool {
			return true
		}
	}
	return false
}

func (r records) encode() ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(r)
	return b.Bytes(), err
}

func (p *plan) record() record {
	r := record{
		Agent: p.bundle.Root, Fingerprint: p.fingerprint, Tools: p.grants(p.root),
		Children: map[string][]string{}, Files: map[string]events.Hash{}, Settings: map[string][]merge.Setting{},
	}
	for _, m := range p.children {
		r.Children[m.name] = p.grants(m)
	}
	return r
}

// grants returns the tools that an agent may call, by Spool's names.
func (p *plan) grants(m *member) []string {
	return append(slices.DeleteFunc(slices.Clone(commonTools), func(tool string) bool { return !m.allows(tool) }), p.mcpGrants(m)...)
}

// digest ignores line ends, which git may change.
func digest(data []byte) events.Hash {
	return events.Sum(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
}
