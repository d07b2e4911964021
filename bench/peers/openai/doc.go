// Package openai tests heed's server with OpenAI's own client.
package openai
