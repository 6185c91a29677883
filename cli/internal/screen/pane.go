package screen

import "io"

// Onto returns a screen of the same kind and size that writes to w. It is for a view that draws the terminal itself.
func (s *Screen) Onto(w io.Writer) *Screen {
	return &Screen{w: w, Terminal: s.Terminal, Width: s.Width, Height: s.Height, colour: s.colour}
}

// Styled returns text, made safe, in a style.
func (s *Screen) Styled(style Style, text string) string { return s.styled(style, Safe(text)) }

// DiffStyle colours a line of a patch, which is not empty.
func DiffStyle(line string) Style { return diffStyles[line[0]] }
