package screen

import "github.com/spool-runtime/spool/events"

var severityStyles = map[events.Severity]Style{events.SeverityWarning: Yellow, events.SeverityCritical: Red}

// Points writes an output's points of attention whole.
func (s *Screen) Points(points []events.Attention) {
	for _, p := range points {
		s.Line(severityStyles[p.Severity], "%s: %s", p.Severity, Visible(string(p.Label)))
		s.body(Plain, p.Detail, allLines)
	}
}
