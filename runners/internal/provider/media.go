package provider

import (
	"net/http"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

var (
	imagePhrases = phrases(`image`, `vision`)
	pdfPhrases   = phrases(`pdf`, `\bdocument\b`, `\bfile\b`, `input_file`, `file_data`)
	// listPhrases are from servers that take only text, and do not say which part they mean.
	listPhrases = phrases(`multi-?modal`, `content.{0,80}\bstring\b`, `content.{0,20}type`, `invalid message format`)
	// unablePhrases are from llama.cpp and Ollama, which give the status 500 for a model with no vision.
	unablePhrases = phrases(`image input is not supported`, `required for image input`, `unsupported content(\[\]\.| part )type`)
)

// blameParts marks a fault that the request's images or PDFs have caused, so that it is sent again without them.
// Otherwise one attachment would fail every later request of its session.
func (f *fault) blameParts(req model.Request) {
	if f.rejected != "" || f.code != events.CodeInvalidRequest && !unablePhrases.MatchString(f.words) {
		return
	}
	var hasImage, hasPDF bool
	for p := range req.Parts() {
		hasImage = hasImage || p.MediaType.IsImage()
		hasPDF = hasPDF || !p.MediaType.IsImage()
	}
	blamesEither := f.status == http.StatusRequestEntityTooLarge || listPhrases.MatchString(f.words) || unablePhrases.MatchString(f.words)
	switch {
	case hasPDF && pdfPhrases.MatchString(f.words):
		f.rejected = events.FeaturePDFs
	case hasImage && imagePhrases.MatchString(f.words):
		f.rejected = events.FeatureImages
	case hasPDF && blamesEither:
		f.rejected = events.FeaturePDFs
	case hasImage && blamesEither:
		f.rejected = events.FeatureImages
	default:
		return
	}
	f.code, f.retryable, f.misdirected = events.CodeInvalidRequest, false, false
}
