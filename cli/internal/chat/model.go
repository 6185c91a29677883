package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/cli/internal/slash"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

const (
	maxSuggestions = 6
	answerPrompt   = "Type your answer."
)

// The messages of the program, besides keys, a status and the offers.
type (
	// earlier is the prompts of other conversations, and unsent is a prompt that could not be sent.
	earlier []string
	unsent  string
	tick    struct{}
	leaving struct{}
)

// model is the rows below the conversation: the open part of the reply, the editor and the meter.
type model struct {
	screen *screen.Screen
	editor *editor
	work   chan work
	status status
	offers []offer
	width  atomic.Int32
	height int
	// since is when the run began, and ticking says that a tick is on its way.
	since         time.Time
	ticking, left bool
	pacer         answer.Pacer
	// begun is how things stood when the user began the line in the editor.
	begun struct {
		asked    *projections.Approval
		question *projections.Wait
		paused   bool
	}
}

func newModel(s *screen.Screen, queue chan work) *model {
	m := &model{screen: s, editor: newEditor(), work: queue, height: s.Height}
	m.width.Store(int32(s.Width))
	return m
}

func (m *model) columns() int { return max(int(m.width.Load()), 20) }

func (m *model) Init() tea.Cmd { return nil }

// queue reports whether there was room for the work.
func (m *model) queue(do work) bool {
	select {
	case m.work <- do:
		return true
	default:
		return false
	}
}

// asked returns the question that takes an answer now, if any.
func (m *model) asked() *projections.Approval {
	if m.pacer.Paused(time.Now()) {
		return nil
	}
	return m.status.asked()
}

// question does the same for an agent's question.
func (m *model) question() *projections.Wait {
	if m.pacer.Paused(time.Now()) {
		return nil
	}
	return m.status.question()
}

// beforeInput notes what a line is begun in reply to.
func (m *model) beforeInput() {
	if m.editor.area.Value() == "" {
		m.begun.asked, m.begun.question, m.begun.paused = m.asked(), m.question(), m.pacer.Paused(time.Now())
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case status:
		if m.status.Status != events.StatusRunning {
			m.since = time.Now()
		}
		if was, now := m.status.asked(), msg.asked(); was != nil && (now == nil || now.ID != was.ID) {
			m.pacer.Ended()
		}
		if was := m.status.questionID(); was != "" && was != msg.questionID() {
			m.pacer.Ended()
		}
		m.status = msg
	case []offer:
		m.offers = msg
	case earlier:
		m.editor.prependHistory(msg)
	case unsent:
		m.editor.restore(string(msg))
	case tick:
		m.ticking = false
	case leaving:
		m.left = true
		return m, tea.Quit
	case tea.WindowSizeMsg:
		m.width.Store(int32(cmp.Or(msg.Width, m.screen.Width)))
		m.height = cmp.Or(msg.Height, m.height)
		m.editor.area.SetWidth(m.columns() - 1)
		m.queue(func(_ context.Context, c *chat) error {
			c.view.write(func(s *screen.Screen) { s.Width = m.columns() - 1 })
			return nil
		})
	case tea.PasteMsg:
		m.beforeInput()
		m.editor.paste(msg.Content)
	case tea.KeyPressMsg:
		m.beforeInput()
		return m, m.press(msg)
	}
	// The spinner turns, and the end of a pause shows the choices.
	changing := m.status.Status == events.StatusRunning || m.pacer.Paused(time.Now())
	if changing && !m.ticking {
		m.ticking = true
		return m, tea.Tick(120*time.Millisecond, func(time.Time) tea.Msg { return tick{} })
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	area := &m.editor.area
	switch name, typed := key.String(), area.Value(); {
	case name == "enter" && strings.HasSuffix(typed, `\`):
		area.SetValue(strings.TrimSuffix(typed, `\`) + "\n")
	case name == "enter":
		return m.enter()
	case name == "ctrl+c" && typed != "":
		m.editor.take(true)
	case (name == "esc" || name == "ctrl+c") && m.status.UnderWay():
		m.queue(func(ctx context.Context, c *chat) error { return c.interrupt(ctx) })
	case name == "ctrl+c", name == "ctrl+d" && typed == "":
		return func() tea.Msg { return leaving{} }
	case name == "ctrl+z":
		return tea.Suspend
	case name == "tab":
		if found := m.suggestions(); len(found) > 0 {
			area.SetValue("/" + found[0].name + " ")
		}
	case name == "up" && m.editor.recall(-1), name == "down" && m.editor.recall(1):
	default:
		*area, _ = area.Update(key)
	}
	return nil
}

func (m *model) enter() tea.Cmd {
	// A line answers only the question that was on show from its first key to its last.
	asked := m.asked()
	if asked != nil && (m.begun.asked == nil || !asked.SameQuestion(*m.begun.asked)) {
		asked = nil
	}
	question := m.begun.question
	if question != nil && question.ID != m.status.questionID() {
		question = nil
	}
	nearQuestion := m.status.asked() != nil || m.begun.asked != nil || m.begun.paused
	bare := nearQuestion && answer.Bare(strings.TrimSpace(m.editor.area.Value()))
	shown, text := m.editor.take(!bare)
	switch {
	case strings.TrimSpace(text) == "":
		return nil
	case bare && asked == nil:
		m.queue(func(_ context.Context, c *chat) error {
			c.ignore(text)
			return nil
		})
		return nil
	case asked != nil:
		if _, answers := answer.Read(text, *asked); answers {
			m.pacer.Ended()
		}
	}
	done := make(chan error, 1)
	queued := m.queue(func(ctx context.Context, c *chat) error {
		err := c.handleLine(ctx, text, asked, question)
		done <- err
		return err
	})
	if !queued {
		m.editor.restore(shown)
		return nil
	}
	// A command that fails is in the history, and an answer must not wait in the editor for the next question.
	if _, _, isCommand := slash.Parse(text); isCommand || bare {
		return nil
	}
	return func() tea.Msg {
		if err := <-done; err != nil {
			return unsent(shown)
		}
		return nil
	}
}

func (m *model) suggestions() []offer {
	typed, ok := strings.CutPrefix(m.editor.area.Value(), "/")
	found := slices.DeleteFunc(slices.Clone(m.offers), func(o offer) bool { return !ok || !strings.HasPrefix(o.name, typed) })
	return found[:min(len(found), maxSuggestions)]
}

func (m *model) View() tea.View {
	if m.left {
		return tea.NewView("")
	}
	width, style := m.columns()-1, m.screen.Styled
	lead := ""
	if asked := m.asked(); asked != nil {
		lead = style(screen.Yellow, "Allow? "+answer.Choices(*asked))
	} else if m.question() != nil {
		lead = style(screen.Yellow, answerPrompt)
	} else if m.status.Status == events.StatusRunning {
		took := time.Since(m.since)
		spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")[took/(120*time.Millisecond)%10]
		lead = style(screen.Cyan, string(spinner)) + style(screen.Dim, fmt.Sprintf(" %s (%s; Esc interrupts)", screen.Clip(cmp.Or(m.status.doing, "starting"), width-28), took.Truncate(time.Second)))
	}
	below := strings.Split(m.editor.area.View(), "\n")
	for _, o := range m.suggestions() {
		below = append(below, style(screen.Dim, o.row(width)))
	}
	below = append(below, m.meter(width))
	// Half of the window stays free, for the rows that become final.
	open := m.status.open[max(len(m.status.open)-max(m.height/2-len(below), 1), 0):]
	rows := slices.Concat(open, []string{lead}, below)
	for i, row := range rows {
		rows[i] = ansi.Truncate(strings.TrimRight(row, " "), width, "")
	}
	view := tea.NewView(strings.Join(rows, "\n"))
	view.Cursor = m.editor.area.Cursor()
	if view.Cursor != nil {
		view.Cursor.Y += len(open) + 1
	}
	return view
}

func (m *model) meter(width int) string {
	s, tone := m.status, screen.Dim
	figures := []string{string(s.Mode)}
	if s.ContextWindow > 0 {
		share := 100 * s.ContextTokens / s.ContextWindow
		figures = append(figures, fmt.Sprintf("context %d%% of %s", share, thousands(s.ContextWindow)))
		if share >= 70 {
			tone = screen.Yellow
		}
	} else if s.ContextTokens > 0 {
		figures = append(figures, "context "+thousands(s.ContextTokens))
	}
	if used := s.Usage.InputTokens + s.Usage.OutputTokens; used > 0 && s.CostUSD != nil {
		figures = append(figures, runners.Dollars(*s.CostUSD))
	} else if used > 0 {
		figures = append(figures, thousands(int(used))+" tokens used")
	}
	rest := " · " + strings.Join(figures, " · ")
	return "  " + m.screen.Styled(tone, screen.Clip(string(s.Model), width-2-ansi.StringWidth(rest))+rest)
}

func thousands(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 10_000:
		return fmt.Sprintf("%.1fk", float64(n)/1000)
	default:
		return fmt.Sprintf("%dk", (n+500)/1000)
	}
}
