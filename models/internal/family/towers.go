package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/files"
)

// withTowers returns a model type that wraps a text model, with towers for images or sound that heed
// leaves unread. The settings, with their defaults, name the tokens that stand for a tower's output.
func withTowers(textType string, placeholders map[string]int) family {
	return family{kind: Decoder, read: func(c *checkpoint.Checkpoint) *Model {
		ids := map[int]string{}
		for key, id := range placeholders {
			ids[checkpoint.Setting(c.Config, key, id)] = key
		}
		if !c.Has("text_config") {
			c.Refuse("text_config", "must describe the text model")
		}
		c.TextModel()
		c.Require("model_type", textType)
		m := families[textType].describe(c)
		m.placeholders = ids
		return m
	}}
}

// CheckText refuses the tokens that stand for an image, a video or a sound.
func (m *Model) CheckText(ids []int) error {
	for i := 0; i < len(ids) && m.placeholders != nil; i++ {
		if key := m.placeholders[ids[i]]; key != "" {
			return files.Unsupportedf("token %d at position %d is the model's %s, but heed runs only its text model, without images or sound", ids[i], i, key)
		}
	}
	return nil
}
