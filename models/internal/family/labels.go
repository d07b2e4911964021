package family

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/models/checkpoint"
)

// isFor reports whether the checkpoint's class in transformers is one for a task.
func isFor(c *checkpoint.Checkpoint, task string) bool {
	classes := checkpoint.Setting[[]string](c.Config, "architectures", nil)
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasSuffix(class, task) })
}

func labelNames(c *checkpoint.Checkpoint) map[string]any {
	return checkpoint.Setting[map[string]any](c.Config, "id2label", nil)
}

func countLabels(c *checkpoint.Checkpoint) int {
	if names := labelNames(c); len(names) > 0 {
		return len(names)
	}
	return c.Size("num_labels", 2)
}

// readLabels is for after the head, which shows that there are so many.
func readLabels(c *checkpoint.Checkpoint) (labels []string) {
	if c.Failed() {
		return nil
	}
	names := labelNames(c)
	for id := range countLabels(c) {
		name, ok := names[strconv.Itoa(id)]
		if !ok {
			name = fmt.Sprint("LABEL_", id)
		}
		labels = append(labels, fmt.Sprint(name))
	}
	return labels
}
