package media

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pngOf(picture image.Image) []byte {
	var out bytes.Buffer
	return must(&out, png.Encode(&out, picture)).Bytes()
}

func blank(width, height int) *image.Gray { return image.NewGray(image.Rect(0, 0, width, height)) }

// declaring returns a PNG of one pixel whose header gives other dimensions.
func declaring(width, height uint32) []byte {
	data := pngOf(blank(1, 1))
	binary.BigEndian.PutUint32(data[16:], width)
	binary.BigEndian.PutUint32(data[20:], height)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return data
}

// photograph returns a JPEG of 32x16 whose top left corner is white as it is stored.
func photograph(orientation byte) []byte {
	picture := blank(32, 16)
	for i := range 64 {
		picture.SetGray(i%8, i/8, color.Gray{Y: 255})
	}
	var out bytes.Buffer
	must(0, jpeg.Encode(&out, picture, nil))
	exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00"
	return slices.Concat(out.Bytes()[:2], []byte(exif), out.Bytes()[2:])
}

func pdfOf(body string) []byte { return []byte("%PDF-1.5\n" + body + "\n%%EOF\n") }

func pages(n int) string { return strings.Repeat("<</Type /Page>>", n) }

func TestLong_WhatIsSent(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 1100, 1100))
	must(rand.NewChaCha8([32]byte{}).Read(noise.Pix))
	var animation, objects bytes.Buffer
	must(0, gif.Encode(&animation, blank(3, 2), nil))
	deflater := zlib.NewWriter(&objects)
	must(deflater.Write([]byte("<</Type/Pages/Count 7>>" + pages(7))))
	must(0, deflater.Close())

	type sent struct {
		Description string
		Unchanged   bool
	}
	for name, c := range map[string]struct {
		data []byte
		want sent
	}{
		"a small PNG":      {pngOf(blank(2000, 3)), sent{"image/png, 2000x3", true}},
		"a WebP":           {must(base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")), sent{"image/webp, 1x1", true}},
		"an upright JPEG":  {photograph(1), sent{"image/jpeg, 32x16", true}},
		"a wide PNG":       {pngOf(blank(9000, 90)), sent{"image/png, 2000x20", false}},
		"a thin PNG":       {pngOf(blank(1, 9000)), sent{"image/png, 1x2000", false}},
		"many bytes":       {pngOf(noise), sent{"image/jpeg, 1100x1100", false}},
		"a GIF":            {animation.Bytes(), sent{"image/png, 3x2", false}},
		"an edited PDF":    {pdfOf("<</Type /Pages /Count 2>>" + pages(5)), sent{"application/pdf, 2 pages", true}},
		"bookmarks":        {pdfOf("<</Count 300>><</Type /Pages /Count 2>>" + pages(2)), sent{"application/pdf, 2 pages", true}},
		"a compressed PDF": {pdfOf("<</Type/ObjStm/Filter/FlateDecode>>stream\n" + objects.String() + "\nendstream"), sent{"application/pdf, 7 pages", true}},
	} {
		part, data, err := Attachment{MediaType: "image/bmp", Data: c.data}.prepare()
		if diff := cmp.Diff(c.want, sent{part.String(), bytes.Equal(data, c.data)}); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
		if again, _, err := (Attachment{Data: data}).prepare(); err != nil || again != part {
			t.Errorf("%s is not stable: %v became %v, %v", name, part, again, err)
		}
	}
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	// These are where the stored top left corner belongs, by the Exif standard.
	for orientation, corner := range map[byte]image.Point{2: {31, 0}, 3: {31, 15}, 4: {0, 15}, 5: {0, 0}, 6: {15, 0}, 7: {15, 31}, 8: {0, 31}} {
		part, data, err := Attachment{Data: photograph(orientation)}.prepare()
		picture := must(jpeg.Decode(bytes.NewReader(must(data, err))))
		red, _, _, _ := picture.At(corner.X, corner.Y).RGBA()
		if isTall := part.Height > part.Width; red < 0xc000 || isTall != (orientation >= 5) {
			t.Errorf("orientation %d gives %v, with %#x at %v", orientation, part, red, corner)
		}
	}
}

func TestRefusals(t *testing.T) {
	dot := Attachment{Data: pngOf(blank(1, 1))}
	for want, list := range map[string][]Attachment{
		"is empty":                  {{MediaType: "image/png"}},
		"over 32 MiB":               {{Data: slices.Concat(dot.Data, make([]byte, maxFileSize))}},
		"60000x60000 pixels":        {{Data: declaring(60000, 60000)}},
		"does not decode":           {{Data: declaring(10, 10)}},
		"is not a PNG":              {{MediaType: "image/png", Data: []byte("<html>")}},
		"neither text":              {{Data: []byte("PK\x03\x04\x00")}},
		"cut off":                   {{Data: []byte("%PDF-1.4\n")}},
		"encrypted":                 {{Data: pdfOf("trailer <</Encrypt 5 0 R>>")}},
		"120 pages of PDF":          slices.Repeat([]Attachment{{Data: pdfOf("/Count 60" + pages(60))}}, 2),
		"at most 20 images and PDF": slices.Repeat([]Attachment{dot}, 21),
	} {
		if _, _, err := Prompt("", list); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestTextJoinsThePrompt(t *testing.T) {
	got, set, err := Prompt("Read.", []Attachment{
		{Name: "a.txt", Data: []byte("\xff\xfeh\x00i\x00")}, {Name: "b.svg", MediaType: "image/svg+xml", Data: []byte("<svg/>")},
	})
	want := "Read.\n\n<file path=\"a.txt\">\nhi\n</file>\n\n<file path=\"b.svg\">\n<svg/>\n</file>"
	if diff := cmp.Diff(want, must(got, err)); diff != "" || set.Parts() != nil {
		t.Errorf("the parts are %v, and the text (-want +got):\n%s", set.Parts(), diff)
	}
}

func FuzzPrepare(f *testing.F) {
	for _, seed := range [][]byte{photograph(6), declaring(3, 3), pdfOf("/ObjStm stream\nx")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if part, _, err := (Attachment{Data: data}).prepare(); err == nil && max(part.Width, part.Height) > maxSide {
			t.Errorf("%v is too large", part)
		}
	})
}
