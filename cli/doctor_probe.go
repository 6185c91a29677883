package cli

import (
	"context"

	"github.com/spool-runtime/spool/cli/internal/probe"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// probeModels tries the model and then each fallback, since a fallback that does not work would otherwise show only in an outage.
func (a *app) probeModels(ctx context.Context, e *diagnosis, settings events.Settings) {
	if settings.Model == "" || settings.Model.IsRecording() {
		e.note("probe", failed, "there is no live model to try: pass --model, or set SPOOL_MODEL")
		return
	}
	for _, ref := range settings.Models() {
		settings.Model = ref
		steps, summary, err := probe.Run(ctx, runners.Config{Providers: a.config.Providers, Profiles: a.config.Profiles, Secrets: a.secrets()}, settings)
		for _, step := range steps {
			switch {
			case step.Failure != "":
				e.note("probe", failed, "%s, %s: %s", ref, step.Name, step.Failure)
			case step.Doubt != "":
				e.note("probe", doubted, "%s, %s: %s", ref, step.Name, step.Doubt)
			default:
				e.note("probe", healthy, "%s, %s", ref, step.Name)
			}
		}
		if err != nil {
			e.note("probe", failed, "%s: %v", ref, err)
		}
		if !summary.Usage.IsZero() {
			e.note("probe", healthy, "%s used %s", ref, screen.Spend(summary.Usage, summary.CostUSD))
		}
	}
}
