package acp

import (
	"context"
	"encoding/base64"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/media"
)

// attachmentOf returns the image or the binary resource that a block of a prompt holds.
func attachmentOf(block sdk.ContentBlock) (file media.Attachment, err error) {
	var encoded string
	switch {
	case block.Image != nil:
		file.MediaType, encoded = block.Image.MimeType, block.Image.Data
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		resource := block.Resource.Resource.BlobResourceContents
		file.Name, encoded = pathOf(resource.Uri), resource.Blob
	default:
		return file, events.Invalidf("Spool takes text, images and PDFs: leave out sound")
	}
	if file.Data, err = base64.StdEncoding.DecodeString(encoded); err != nil {
		return file, events.Invalidf("an attachment is not valid base64 (%v): attach it again", err)
	}
	return file, nil
}

// blocksOf returns what an editor shows of parts: each image itself, and the name of each PDF, which editors do not display.
func (a *agent) blocksOf(ctx context.Context, parts events.Parts) (blocks []sdk.ContentBlock) {
	for _, part := range parts {
		block := sdk.TextBlock(fmt.Sprintf("\n[%s]", part))
		if part.MediaType.IsImage() {
			if data, err := a.Runtime.Store().Blob(ctx, part.Blob); err != nil {
				a.Logger.Warn("an image is only named, since it cannot be read", "image", part.String(), "error", err)
			} else {
				block = sdk.ImageBlock(base64.StdEncoding.EncodeToString(data), string(part.MediaType))
			}
		}
		blocks = append(blocks, block)
	}
	return blocks
}
