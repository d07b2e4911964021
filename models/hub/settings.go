package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings are what the environment says, read as huggingface_hub reads it.
type settings struct {
	endpoint        *url.URL
	cacheDir        string
	token           string
	stayOffline     bool
	noSymlinks      bool
	progress        func(Progress)
	headTimeout     time.Duration
	downloadTimeout time.Duration // for each wait, not for the whole file
}

func readSettings() (s settings, err error) {
	s.stayOffline = isOn(env("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"))
	s.noSymlinks = isOn(env("HF_HUB_DISABLE_SYMLINKS"))

	home := cmp.Or(env("HF_HOME"), filepath.Join(cmp.Or(env("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	if s.cacheDir, err = expand(cmp.Or(env("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub"))); err != nil {
		return s, fmt.Errorf("there is no place for the cache, so set HF_HOME: %w", err)
	}
	s.endpoint, err = url.Parse(strings.TrimRight(cmp.Or(env("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "https" && s.endpoint.Scheme != "http" {
		return s, errors.New("HF_ENDPOINT is not an address that begins with https:// or http://")
	}
	var errToken, errHead, errDownload error
	if !s.stayOffline && !isOn(env("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		s.token, errToken = readToken(cmp.Or(env("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	}
	s.headTimeout, errHead = timeout("HF_HUB_ETAG_TIMEOUT")
	s.downloadTimeout, errDownload = timeout("HF_HUB_DOWNLOAD_TIMEOUT")
	return s, cmp.Or(errToken, errHead, errDownload)
}

// env returns the first of the variables that is not empty.
func env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// expand replaces a leading ~ and the variables that are set, and makes the path absolute.
func expand(path string) (string, error) {
	path = os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
	if path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	return filepath.Abs(path)
}

func readToken(path string) (string, error) {
	if token := env("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"); token != "" {
		return token, nil
	}
	path, err := expand(path)
	if err != nil {
		return "", nil // without a home, there is no file
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF")), nil
}

func timeout(name string) (time.Duration, error) {
	const usual, longest = 10, 365 * 24 * 60 * 60 // seconds; far longer ones overflow
	seconds, err := strconv.ParseFloat(cmp.Or(env(name), "0"), 64)
	if err != nil || !(seconds >= 0) {
		return 0, fmt.Errorf("%s is %.40q, not a number of seconds", name, env(name))
	}
	return time.Duration(min(cmp.Or(seconds, usual), longest) * float64(time.Second)), nil
}
