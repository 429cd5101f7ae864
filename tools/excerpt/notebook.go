package excerpt

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// cellSource is the source of a notebook cell, which is stored as a string or as a list of lines.
type cellSource string

// UnmarshalJSON implements json.Unmarshaler.
func (s *cellSource) UnmarshalJSON(data []byte) error {
	var lines []string
	if json.Unmarshal(data, &lines) == nil {
		*s = cellSource(strings.Join(lines, ""))
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// FormatNotebook returns the cells of a Jupyter notebook without outputs and metadata.
// ok is false if filePath is not a notebook, or if text has no cells.
func FormatNotebook(filePath, text string) (cells string, ok bool) {
	var notebook struct {
		Cells []struct {
			Type   string `json:"cell_type"`
			Source cellSource
		}
	}
	if !strings.EqualFold(path.Ext(filePath), ".ipynb") || json.Unmarshal([]byte(text), &notebook) != nil {
		return "", false
	}
	var out strings.Builder
	for index, cell := range notebook.Cells {
		fmt.Fprintf(&out, "# %%%% cell %d [%s]\n%s\n", index+1, cell.Type, strings.TrimSuffix(string(cell.Source), "\n"))
	}
	return out.String(), len(notebook.Cells) > 0
}
