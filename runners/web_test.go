package runners_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// website serves a page, a redirect and SearXNG's API on loopback, and returns settings that allow it.
func website(t *testing.T) (address string, settings events.Settings) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/search":
			_, _ = io.WriteString(w, `{"results": [{"title": "A hit", "url": "https://a.example/"}]}`)
		case "/docs/moved":
			http.Redirect(w, r, "/other", http.StatusFound)
		default:
			_, _ = io.WriteString(w, "<html><h1>The page</h1>")
		}
	}))
	t.Cleanup(site.Close)
	return site.URL, auto.With(events.Settings{Web: events.Web{AllowPrivate: []string{site.Listener.Addr().String()}}})
}

// newBrowser has two models, which make the calls that a prompt lists and sign their digests.
func newBrowser(t *testing.T) *world {
	script := scripted.Script(func(req scripted.Request) (reply scripted.Reply) {
		var body struct{ Model string }
		must(0, json.Unmarshal(req.Body, &body))
		if last := req.Last(); last.Role != "user" {
			reply.Text = "done"
		} else if json.Unmarshal([]byte(last.Content), &reply.Calls) != nil {
			reply.Text = "digested by " + body.Model
		}
		return reply
	})
	w, api := newWorld(t, script), httptest.NewServer(script)
	t.Cleanup(api.Close)
	w.config.Web = true
	w.models[digester] = clientAt(digester, api.URL)
	return w
}

const digester events.ModelRef = "openai/digester"

func fetchOf(address string) scripted.Call {
	return toolCall("web_fetch", "url", address, "prompt", "what is it?")
}

func (p *process) browse(id events.SessionID, settings events.Settings, list ...scripted.Call) {
	task := taskOf(id, "", list...)
	task.Settings = settings
	must(p.Run(p.world.ctx, task))
}

func (p *process) lastReceipt(id events.SessionID) events.ToolFinished {
	receipts := payloads[events.ToolFinished](p.log(id))
	return receipts[len(receipts)-1]
}

func TestADigestUsesTheModelOfTheMomentUnlessOneIsStated(t *testing.T) {
	t.Parallel()
	w := newBrowser(t)
	address, settings := website(t)
	p := w.start(w.data)
	p.browse("s", settings, fetchOf(address))
	equal(t, "at first", p.lastReceipt("s").Output, "digested by scripted")
	p.browse("s", events.Settings{Model: digester}, fetchOf(address))
	equal(t, "after a change of model", p.lastReceipt("s").Output, "digested by digester")
	p.browse("s", events.Settings{Web: events.Web{DigestModel: scriptedModel}}, fetchOf(address))
	equal(t, "with a stated model", p.lastReceipt("s").Output, "digested by scripted")
	must(p.Replay(w.ctx, "s"))
}

func TestADigestIsPricedAsItsOwnModelAndCountsAgainstTheCostLimit(t *testing.T) {
	t.Parallel()
	w := newBrowser(t)
	w.profiles = []events.Profile{{Model: scriptedModel, Priced: true}, {Model: digester, Priced: true, Input: 1e6}}
	address, settings := website(t)
	settings.Web.DigestModel, settings.MaxUSD = digester, 1
	p := w.start(w.data)
	p.browse("s", settings, fetchOf(address))
	summary := p.wait("s")
	equal(t, "the digest", p.lastReceipt("s").Output, "digested by digester")
	if summary.Error == nil || summary.Error.Code != events.CodeMaxUSD {
		t.Errorf("the run ended with %v", summary.Error)
	}

	w.profiles = w.profiles[:1]
	p = w.start(w.data)
	p.browse("unpriced", settings, fetchOf(address))
	contains(t, "with no price", p.lastReceipt("unpriced").Output, "not digested")
}

func TestWebToolsAreOfferedOnlyWhereTheyCanWork(t *testing.T) {
	t.Parallel()
	w := newBrowser(t)
	address, settings := website(t)
	p := w.start(w.data)
	offered := func() string {
		body := string(w.asked()[len(w.asked())-1].Body)
		return fmt.Sprint(strings.Contains(body, `"name":"web_fetch","description"`), strings.Contains(body, `"name":"web_search","description"`))
	}
	p.browse("plain", settings)
	equal(t, "fetch and search are offered", offered(), "true false")
	settings.Web.DigestModel, settings.Web.Search = "nobody/has-it", events.Search{Backend: events.SearXNG, URL: address}
	p.browse("s", settings, toolCall("web_search", "query", "a"))
	equal(t, "with a backend and no digest model", offered(), "false true")
	contains(t, "the search", p.lastReceipt("s").Output, "1. A hit")
}

func TestOnlyAPreapprovedPageNeedsNoApprovalAndNoDigest(t *testing.T) {
	t.Parallel()
	w := newBrowser(t)
	address, settings := website(t)
	settings.Mode, settings.Web.Preapproved = events.ModeAsk, []string{settings.Web.AllowPrivate[0] + "/docs"}
	p := w.start(w.data)
	p.browse("s", settings, fetchOf(address+"/docs/a"))
	equal(t, "the page", p.lastReceipt("s").Output, "# The page")
	p.browse("s", settings, fetchOf(address+"/docs/moved"))
	contains(t, "the redirect", p.lastReceipt("s").Output, "was not followed")
	p.browse("s", settings, fetchOf(address+"/other"))
	equal(t, "outside the scope", p.wait("s").Status, events.StatusWaiting)
}
