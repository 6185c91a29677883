package render

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

// partSyntax is how an API writes a list of text, images and PDFs.
type partSyntax struct {
	// text opens an object of text, up to the value.
	text string
	// media adds an object to the open array.
	media func(w *writer, p events.Part)
}

var (
	anthropicParts = partSyntax{text: `{"type":"text","text":`, media: func(w *writer, p events.Part) {
		kind := "document"
		if p.MediaType.IsImage() {
			kind = "image"
		}
		w.item(`{"type":`).quote(kind).put(`,"source":{"type":"base64","media_type":`).quote(string(p.MediaType))
		w.put(`,"data":"`).base64(p).put(`"}}`)
	}}
	chatParts = partSyntax{text: `{"type":"text","text":`, media: func(w *writer, p events.Part) {
		if p.MediaType.IsImage() {
			w.item(`{"type":"image_url","image_url":{"url":`).dataURL(p).put("}}")
		} else {
			w.item(`{"type":"file","file":{"filename":`).quote(pdfName(p)).put(`,"file_data":`).dataURL(p).put("}}")
		}
	}}
	responsesParts = partSyntax{text: `{"type":"input_text","text":`, media: func(w *writer, p events.Part) {
		if p.MediaType.IsImage() {
			w.item(`{"type":"input_image","detail":"auto","image_url":`).dataURL(p).put("}")
		} else {
			w.item(`{"type":"input_file","filename":`).quote(pdfName(p)).put(`,"file_data":`).dataURL(p).put("}")
		}
	}}
)

// pdfName returns a file name with no directory, and with the ending by which OpenAI knows a PDF.
func pdfName(p events.Part) string {
	name := string(p.Name)
	if !strings.HasSuffix(name, ".pdf") {
		return "document.pdf"
	}
	return name[strings.LastIndexByte(name, '/')+1:]
}

func (w *writer) base64(p events.Part) *writer {
	w.buf = base64.StdEncoding.AppendEncode(w.buf, w.content[p.Blob])
	return w
}

func (w *writer) dataURL(p events.Part) *writer {
	w.put(`"data:`).escape(string(p.MediaType))
	return w.put(";base64,").base64(p).put(`"`)
}

func (w *writer) textPart(syntax partSyntax, text events.Text) {
	w.item(syntax.text).text(text).put("}")
}

// namedParts adds each part after its name, since no API has a member for the name of an image.
func (w *writer) namedParts(syntax partSyntax, parts events.Parts) {
	for _, p := range parts {
		if !blank(p.Name) {
			w.textPart(syntax, "[Attachment: "+p.Name+"]")
		}
		syntax.media(w, p)
	}
}

// promptContent writes prompts as one value: a string if they have no parts, and otherwise a list.
// A prompt's parts come before its words, as the providers advise.
func (w *writer) promptContent(syntax partSyntax, prompts ...prompt) *writer {
	texts, hasParts := make([]events.Text, 0, 2), false
	for _, p := range prompts {
		texts = append(texts, p.text)
		hasParts = hasParts || len(p.parts) > 0
	}
	if !hasParts {
		return w.text(texts...)
	}
	w.put("[")
	for _, p := range prompts {
		w.namedParts(syntax, p.parts)
		w.textPart(syntax, p.text)
	}
	return w.put("]")
}

// resultContent writes a result as a string if it has no parts, and otherwise as a list.
func (w *writer) resultContent(syntax partSyntax, r result) *writer {
	if len(r.parts) == 0 {
		return w.text(r.output)
	}
	w.put("[").textPart(syntax, r.output)
	for _, p := range r.parts {
		syntax.media(w, p)
	}
	return w.put("]")
}

// partsOfCall returns a result's parts as a prompt, for where a result can hold only text.
func partsOfCall(r result) prompt {
	return prompt{parts: r.parts, text: events.Text("[The above is part of the result of call " + r.id + ". It is not from the user.]")}
}

// checkContent refuses a request that lacks the bytes of a part.
func checkContent(req model.Request) error {
	for p := range req.Parts() {
		if _, found := req.Content[p.Blob]; !found {
			return fmt.Errorf("the request lacks the content of %s", p)
		}
	}
	return nil
}
