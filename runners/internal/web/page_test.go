package web

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

type served struct{ media, body, want string }

// serve checks what the model is shown of each page, which is preapproved.
func serve(t *testing.T, check func(t *testing.T, got, want string), pages []served) {
	n := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header()["Content-Type"] = []string{pages[i].media}
		_, _ = io.WriteString(w, pages[i].body)
	})
	for i, p := range pages {
		check(t, n.open("http://example.com/docs/page?"+strconv.Itoa(i)), p.want)
	}
}

func has(t *testing.T, got, want string) { t.Helper(); contains(t, got, want) }

func TestCharacterSets(t *testing.T) {
	ascii := strings.Repeat("a", 2000)
	serve(t, equal, []served{
		{"text/plain; charset=ISO-8859-1", "caf\xe9 \x80", "café €"},
		{`Text/HTML; Charset="Shift_JIS"`, "<p>\x93\xfa\x96\x7b", "日本"},
		{"text/html", `<meta charset="windows-1251"><p>` + "\xcc\xe8\xf0", "Мир"},
		{"text/html", `<meta http-equiv="Content-Type" content="text/html; charset=gb2312">` + "\xd6\xd0\xce\xc4", "中文"},
		{"text/html; charset=utf-8", `<meta charset="windows-1251">é`, "é"},
		{"text/plain; charset=iso-8859-1", "\ufeffé", "é"},
		{"text/plain", "\xff\xfeh\x00\xe9\x00", "hé"},
		{"text/html", "<p>" + ascii + "é", ascii + "é"},
		{"text/plain", ascii + "\xe9", ascii + "é"},
		{"text/plain", `<meta charset="koi8-r">é`, `<meta charset="koi8-r">é`},
		{"text/plain; charset=utf-8", "a\xffb", "a\ufffdb"},
		{"text/plain; charset=nonsense", "é", "é"},
	})
}

func TestMediaTypes(t *testing.T) {
	serve(t, has, []served{
		{"text/markdown", "# A <b>\n\n* b_c", "# A <b>\n\n* b_c"},
		{"application/vnd.api+json", `{"a": "<b>"}`, `{"a": "<b>"}`},
		{"application/xhtml+xml", "<script/><h2>A</h2>", "## A"},
		{"", "<html><h2>A</h2>", "## A"},
		{"application/octet-stream", "plain words", "plain words"},
		{"application/octet-stream", "%PDF-1.7", "it is binary (application/pdf)"},
		{"image/png", "a", "it is binary (image/png)"},
		{"text/plain", "a\x00b", "it is binary (served as text/plain)"},
		{"text/html", "<div id=app></div><script>draw()</script>", "may need JavaScript"},
	})
}

func TestMarkdown(t *testing.T) {
	serve(t, equal, []served{
		{"text/html", "<title> The\n title </title><style>p{}</style><script>a<b</script><!-- c --><h1>A</h1><p>b <b>c</b> <code>d&lt;e</code>", "Title: The title\n\n# A\n\nb **c** `d<e`"},
		{"text/html", `<a href="../b">one</a> <a href="javascript:x()">two</a> <img alt="three" src="c.png"><img src="data:image/png;base64,AA">`,
			"[one](http://example.com/b) two ![three](http://example.com/docs/c.png)"},
		{"text/html", `<base href="https://a.example/x/"><a href="y">one</a>`, "[one](https://a.example/x/y)"},
		{"text/html", `<pre class="language-go"><span>if</span> a &lt; b {` + "\n\tc()\n}</pre>", "```go\nif a < b {\n\tc()\n}\n```"},
		{"text/html", `<ol start="3"><li>a<li>b</ol>`, "3. a\n4. b"},
		{"text/html", "<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n|---|---|\n| 1 | 2 |"},
		{"text/html", "<nav>menu</nav><main><nav>contents</nav><p>text</main>", "contents\n\ntext"},
		{"text/html", "<nav>menu</nav><p>text", "menu\n\ntext"},
	})
}

func TestAPageThatIsCostlyToConvertStillGivesItsText(t *testing.T) {
	serve(t, has, []served{
		{"text/html", strings.Repeat("<blockquote>", 200) + "<b>deep</b> text", "deep text"},
		{"text/html", strings.Repeat("<div>", 5000) + "<b>deep</b> text", "deep text"},
		{"text/html", `<table><tr><td colspan="99999999" rowspan="99999999">wide</table>`, "wide"},
		{"text/html", "<table><tr>" + strings.Repeat("<td>", 1100) + strings.Repeat("<tr>", 1100) + "<td><b>last</b> cell", "last cell"},
		{"text/html", "start" + strings.Repeat("</i>", 50_000) + "end", "start\n\n[Cut after 5 bytes: there is more.]"},
	})
}
