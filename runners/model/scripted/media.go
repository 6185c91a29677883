package scripted

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	_ "image/jpeg"
	_ "image/png"
	"regexp"
	"strings"

	_ "golang.org/x/image/webp" // registers the format
)

// File is an image or a PDF in a request.
type File struct {
	// Role is that of the message that holds it: user or tool.
	Role      string
	MediaType string
	Data      []byte
}

// These are from Anthropic's docs, "Vision" and "PDF support".
const (
	maxBody              = 32 << 20
	maxEncodedImage      = 5 << 20
	maxImages, maxPages  = 100, 100
	manyImages           = 20
	maxSide, sideForMany = 8000, 2000
)

var (
	// textOnly matches models with no vision. Source: the providers' model pages.
	textOnly   = regexp.MustCompile(`gpt-3\.5|o3-mini|deepseek-(chat|v4-pro)|qwen3:`)
	pageObject = regexp.MustCompile(`/Type\s*/Page\b`)
)

// content is a string, or a list of parts.
type content struct {
	Text  string
	Parts []contentPart
}

// contentPart has the members of all three APIs. Source: the content parts in Anthropic's and OpenAI's SDKs.
type contentPart struct {
	Type, Text, Detail, Filename string
	Annotations                  []any
	Source                       *base64Source
	FileData                     string `json:"file_data"`
	// ImageURL is an object in Chat Completions, and a string in Responses.
	ImageURL json.RawMessage `json:"image_url"`
	File     struct {
		Filename string
		FileData string `json:"file_data"`
	}
}

type base64Source struct {
	Type, Data string
	MediaType  string `json:"media_type"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return decode(data, &c.Parts)
	}
	return json.Unmarshal(data, &c.Text)
}

// read adds the files to the request, and returns the text. The API takes parts of the given types here.
func (c content) read(req *Request, role string, types ...string) (string, error) {
	text := c.Text
	for _, part := range c.Parts {
		if err := checkChoice("content.type", cmp.Or(part.Type, "none"), types...); err != nil {
			return "", err
		}
		if err := part.addFile(req, role); err != nil {
			return "", err
		}
		text += part.Text
	}
	return text, nil
}

func (p contentPart) addFile(req *Request, role string) error {
	var url string
	var wrapper struct{ URL, Detail string }
	var err error
	switch p.Type {
	case "image", "document":
		if p.Source == nil || p.Source.Type != "base64" {
			return errors.New("source: a base64 source is required")
		}
		url = "data:" + p.Source.MediaType + ";base64," + p.Source.Data
	case "image_url":
		err = decode(p.ImageURL, &wrapper)
		url = wrapper.URL
	case "input_image":
		err = decode(p.ImageURL, &url)
	case "file", "input_file":
		url = cmp.Or(p.File.FileData, p.FileData)
		if !strings.HasSuffix(cmp.Or(p.File.Filename, p.Filename), ".pdf") {
			err = errors.New("a file needs a filename that ends in .pdf")
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	isImage := strings.Contains(p.Type, "image")
	switch {
	case err != nil || !strings.HasPrefix(url, "data:"):
		return errors.New("expected a base64-encoded data URL")
	case textOnly.MatchString(req.Model):
		return fmt.Errorf("invalid content type. %s is only supported by certain models", p.Type)
	case !isImage && (mediaType != "application/pdf" || !bytes.HasPrefix(data, []byte("%PDF-"))):
		return errors.New("the PDF specified was not valid")
	}
	if _, format, err := image.DecodeConfig(bytes.NewReader(data)); isImage && (err != nil || mediaType != "image/"+format) {
		return fmt.Errorf("image does not match the provided media type %s", mediaType)
	}
	req.Files = append(req.Files, File{Role: role, MediaType: mediaType, Data: data})
	return nil
}

// checkAnthropicFiles has the limits on all the files of a request.
func checkAnthropicFiles(req *Request) error {
	images, pages, side, size := 0, 0, 0, 0
	for _, file := range req.Files {
		config, _, err := image.DecodeConfig(bytes.NewReader(file.Data))
		if err != nil { // it is a PDF
			pages += len(pageObject.FindAllIndex(file.Data, -1))
			continue
		}
		images++
		side, size = max(side, config.Width, config.Height), max(size, base64.StdEncoding.EncodedLen(len(file.Data)))
	}
	switch {
	case len(req.Files) > 0 && len(req.Body) > maxBody:
		return errors.New("request exceeds the maximum size")
	case size > maxEncodedImage:
		return errors.New("image exceeds 5 MB maximum")
	case side > maxSide, images > manyImages && side > sideForMany:
		return errors.New("at least one of the image dimensions exceeds the maximum allowed size")
	case images > maxImages, pages > maxPages:
		return fmt.Errorf("a maximum of %d images and %d PDF pages may be provided", maxImages, maxPages)
	default:
		return nil
	}
}
