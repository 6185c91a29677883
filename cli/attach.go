package cli

import (
	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/events/media"
)

// attachFlag has the files that --attach names.
type attachFlag []string

func (f *attachFlag) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(f), "attach", nil, "send `FILE` with the prompt: an image, a PDF or text; may be repeated")
}

func (f *attachFlag) read() ([]media.Attachment, error) {
	var files []media.Attachment
	for _, path := range *f {
		file, err := media.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
