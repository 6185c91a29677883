// Package console is the web page of `spool serve`: static files that call its HTTP API.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

// policy keeps the page off the network, and has the browser refuse any string as markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed assets
var assets embed.FS

// Handler serves the page. It holds no data, so it needs no token.
func Handler() http.Handler {
	root, err := fs.Sub(assets, "assets")
	if err != nil {
		panic(err) // the directory is embedded
	}
	// Told of every module at once, a browser does not have to find them import by import.
	modules, _ := fs.Glob(root, "*/*.js") // the pattern is sound
	preload := "<" + strings.Join(modules, ">; rel=modulepreload, <") + ">; rel=modulepreload"
	files := http.FileServerFS(root)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-cache")
		if r.URL.Path == "/" {
			w.Header().Set("Link", preload)
		}
		files.ServeHTTP(w, r)
	})
}
