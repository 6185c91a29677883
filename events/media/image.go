package media

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"
	"sync"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format

	"github.com/spool-runtime/spool/events"
)

const (
	// maxSide is what Anthropic takes in a request with over 20 images, and maxImageSize is its 5 MB before base64.
	maxSide      = 2000
	maxImageSize = 3_750_000
	// maxPixels bounds the memory for decoding, since a few bytes can declare any dimensions.
	maxPixels   = 64_000_000
	jpegQuality = 85
)

// decoding lets one image at a time have its pixels in memory.
var decoding sync.Mutex

func isImage(head []byte) bool {
	starts := func(signature string) bool { return bytes.HasPrefix(head, []byte(signature)) }
	isWebP := starts("RIFF") && len(head) >= 12 && string(head[8:12]) == "WEBP"
	return starts("\x89PNG\r\n\x1a\n") || starts("\xff\xd8\xff") || starts("GIF87a") || starts("GIF89a") || isWebP
}

// prepareImage leaves an image as it is if every provider takes it so, and otherwise encodes it again.
func prepareImage(data []byte) (events.Part, []byte, error) {
	damaged := func(err error) error {
		return fmt.Errorf("the image does not decode (%w): save it again as a PNG or a JPEG", err)
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return events.Part{}, nil, damaged(err)
	}
	if config.Width < 1 || config.Height < 1 || config.Width > maxPixels/config.Height {
		return events.Part{}, nil, fmt.Errorf("the image has %dx%d pixels, and the limit is %d million: crop it or scale it down", config.Width, config.Height, maxPixels/1_000_000)
	}
	decoding.Lock()
	defer decoding.Unlock()
	// Even one that stays as it is gets decoded, since a provider would refuse every later request that has a damaged image.
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return events.Part{}, nil, damaged(err)
	}
	// Not every provider takes a GIF, or turns a photograph upright.
	mediaType, orientation := events.MediaType("image/"+format), orientationOf(data)
	fits := max(config.Width, config.Height) <= maxSide && len(data) <= maxImageSize
	if fits && mediaType.IsImage() && orientation == upright {
		return events.Part{MediaType: mediaType, Width: config.Width, Height: config.Height}, data, nil
	}
	picture = orient(shrink(picture, maxSide), orientation)
	for {
		part, encoded, err := encode(picture, mediaType == events.MediaJPEG)
		if err != nil || len(encoded) <= maxImageSize {
			return part, encoded, err
		}
		picture = shrink(picture, max(part.Width, part.Height)*3/4)
	}
}

// shrink returns a picture whose longer side is at most side. It halves first, since
// the interpolator reads four pixels for each that it writes, and would pass over thin lines.
func shrink(picture image.Image, side int) image.Image {
	size := picture.Bounds().Size()
	longer := max(size.X, size.Y)
	for current := longer; current > side; {
		current = max(current/2, side)
		smaller := image.NewRGBA(image.Rect(0, 0, max(size.X*current/longer, 1), max(size.Y*current/longer, 1)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
		picture = smaller
	}
	return picture
}

// encode gives a PNG, which keeps small print sharp, unless that is too large or the picture was a JPEG.
func encode(picture image.Image, wasJPEG bool) (events.Part, []byte, error) {
	bounds := picture.Bounds()
	part := events.Part{MediaType: events.MediaPNG, Width: bounds.Dx(), Height: bounds.Dy()}
	var out bytes.Buffer
	if !wasJPEG {
		if err := png.Encode(&out, picture); err != nil || out.Len() <= maxImageSize {
			return part, out.Bytes(), err
		}
		out.Reset()
	}
	// A JPEG has no transparency, which would come out black.
	opaque := image.NewRGBA(bounds)
	draw.Draw(opaque, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, bounds, picture, bounds.Min, draw.Over)
	part.MediaType = events.MediaJPEG
	err := jpeg.Encode(&out, opaque, &jpeg.Options{Quality: jpegQuality})
	return part, out.Bytes(), err
}
