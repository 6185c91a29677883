package media

import (
	"bytes"
	"encoding/binary"
	"image"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// A camera stores pixels as its sensor had them, and says in an Exif tag how to turn them. The values are 1 to 8.
const (
	orientationTag = 0x0112
	upright        = 1
)

// orientationOf reads the tag from the segments at the start of a JPEG.
func orientationOf(data []byte) int {
	const exifMarker, scanMarker = 0xe1, 0xda
	rest, isJPEG := bytes.CutPrefix(data, []byte("\xff\xd8"))
	for isJPEG && len(rest) >= 4 && rest[0] == 0xff && rest[1] != scanMarker {
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if tiff, isExif := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); isExif && rest[1] == exifMarker {
			return orientationIn(tiff)
		}
		rest = rest[end:]
	}
	return upright
}

// orientationIn looks through the first directory of a TIFF structure.
func orientationIn(tiff []byte) int {
	const headerSize, entrySize = 8, 12
	if len(tiff) < headerSize {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(int64(order.Uint32(tiff[4:])), int64(len(tiff)-2)):]
	count, entries := order.Uint16(directory), directory[2:]
	for ; count > 0 && len(entries) >= entrySize; count-- {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && value >= 1 && value <= 8 {
			return int(value)
		}
		entries = entries[entrySize:]
	}
	return upright
}

// orient returns a picture the right way up.
func orient(picture image.Image, orientation int) image.Image {
	if orientation == upright {
		return picture
	}
	size := picture.Bounds().Size()
	w, h := float64(size.X), float64(size.Y)
	transform := map[int]f64.Aff3{
		2: {-1, 0, w, 0, 1, 0}, 3: {-1, 0, w, 0, -1, h}, 4: {1, 0, 0, 0, -1, h},
		5: {0, 1, 0, 1, 0, 0}, 6: {0, -1, h, 1, 0, 0}, 7: {0, -1, h, -1, 0, w}, 8: {0, 1, 0, -1, 0, w},
	}[orientation]
	if swapsSides := transform[0] == 0; swapsSides {
		size = image.Pt(size.Y, size.X)
	}
	turned := image.NewRGBA(image.Rectangle{Max: size})
	draw.NearestNeighbor.Transform(turned, transform, picture, picture.Bounds(), draw.Src, nil)
	return turned
}
