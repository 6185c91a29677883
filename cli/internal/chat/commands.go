package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/cli/internal/slash"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// offer is a command or a skill, as it is listed.
type offer struct{ name, does string }

var builtIn = []offer{
	{"undo", "take back the last run that changed files"},
	{"compact", "compact the context now"},
	{"model", "show the model, or change it: /model PROVIDER/NAME"},
	{"mode", "show the mode, or change it: plan, ask, edits or auto"},
	{"resume", "carry on after an interruption or a failure"},
	{"help", "list the commands, the skills and the keys"},
	{"exit", "leave; `spool chat --continue` comes back"},
}

const keys = "Enter sends, also during a run. Alt-Enter, Ctrl-J or \\ and Enter start a line.\n" +
	"Up and Down recall prompts. Tab completes. Esc interrupts. Ctrl-D leaves."

// offers lists the commands, and then the skills that none of them hides.
func (c *chat) offers() []offer {
	all := slices.Clone(builtIn)
	skills, _ := runners.Skills(c.skills) // the first prompt reports what is wrong with the files
	for _, skill := range skills {
		if !slices.ContainsFunc(builtIn, func(o offer) bool { return o.name == skill.Name }) {
			all = append(all, offer{skill.Name, skill.Description})
		}
	}
	return all
}

func (c *chat) command(ctx context.Context, name, rest string) error {
	now := c.view.current()
	word := strings.ToLower(name)
	if slices.Contains([]string{"undo", "compact", "resume"}, word) && now.Session == "" {
		return events.Invalidf("there is no conversation yet: write a prompt first")
	}
	switch word {
	case "undo":
		return c.undo(ctx)
	case "compact":
		_, err := c.session.Compact(ctx, client.Options{Pool: c.pool})
		return err
	case "model":
		return c.configure(ctx, "model", string(now.Model), rest, events.Settings{Model: events.ModelRef(rest)})
	case "mode":
		return c.configure(ctx, "mode", string(now.Mode), rest, events.Settings{Mode: events.Mode(strings.ToLower(rest))})
	case "resume":
		return c.Runtime.Resubmit(ctx, c.Task, c.pool)
	case "help":
		c.view.write(func(s *screen.Screen) {
			for _, o := range c.offers() {
				s.Line(screen.Plain, "%s", o.row(s.Width))
			}
			s.Line(screen.Dim, "%s", keys)
		})
		return nil
	case "exit", "quit":
		return errLeave
	}
	if !slices.ContainsFunc(c.offers(), func(o offer) bool { return o.name == name }) {
		return events.Invalidf("/%.40s is neither a command nor a skill: /help lists them, and a space before it sends it as text", name)
	}
	prompt, err := slash.Skill(c.skills, name, rest)
	if err != nil {
		return err
	}
	return c.send(ctx, prompt)
}

// undo names what the user may not expect, and then takes a second /undo to go on.
func (c *chat) undo(ctx context.Context) error {
	preview, err := c.Runtime.Preview(ctx, c.session.ID(), runners.Rewind{})
	if err != nil {
		return err
	}
	if preview.CanApply && preview.HasCautions() && preview.Token != c.announcedUndo {
		c.announcedUndo = preview.Token
		c.view.write(func(s *screen.Screen) {
			s.Cautions(preview)
			s.Line(screen.Plain, "Nothing has been changed. /undo again goes on.")
		})
		return nil
	}
	receipt, err := c.Runtime.Rewind(ctx, c.session.ID(), runners.Rewind{Token: preview.Token})
	if err == nil {
		c.view.write(func(s *screen.Screen) { s.Rewound(c.session.ID(), receipt) })
	}
	return err
}

func (o offer) row(width int) string {
	lead := fmt.Sprintf("  /%-10s ", screen.Clip(o.name, 32))
	return lead + screen.Clip(o.does, width-len(lead)-1)
}

func (c *chat) configure(ctx context.Context, what, is, wanted string, change events.Settings) error {
	if wanted != "" {
		task := c.Task
		task.Settings = task.Settings.With(change)
		if err := c.Runtime.Configure(ctx, task); err != nil {
			return err
		}
		is = wanted
		if task.Dir != "" { // the session has not started, so the change goes with its first prompt
			c.Task = task
			c.view.expect(change)
		}
	}
	c.view.write(func(s *screen.Screen) { s.Line(screen.Dim, "the %s is %s", what, is) })
	return nil
}
