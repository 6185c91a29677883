package cli

import (
	"context"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/runners"
)

// checkDamage fails while there is a damaged session, or a loss that the user has not acknowledged.
func (a *app) checkDamage(ctx context.Context, e *diagnosis, rt *runners.Runtime) {
	incidents, err := rt.Incidents(ctx)
	if err != nil {
		e.note("damage", doubted, "the store's files cannot be checked: %v", err)
	}
	for _, incident := range incidents {
		status := doubted
		if len(incident.Losses) > 0 {
			status = failed
		}
		e.note("damage", status, "%s. Delete that directory when you have seen to this", incident)
	}
	// Without an incident, this would only make the doctor read every log.
	if len(incidents) == 0 {
		return
	}
	damaged, err := a.damagedSessions(ctx, rt)
	if err != nil {
		e.note("damage", doubted, "the sessions cannot be listed: %v", err)
	} else if len(damaged) > 0 {
		e.note("damage", failed, "these sessions cannot go on: %s. %s", strings.Join(damaged, ", "), report.WayOutOfDamage)
	}
}

func (a *app) damagedSessions(ctx context.Context, rt *runners.Runtime) (ids []string, err error) {
	all, err := a.sessions(ctx, rt)
	for _, s := range all {
		if s.Damage != "" {
			ids = append(ids, string(s.Session))
		}
	}
	return ids, err
}
