package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models/internal/files"
)

// maxRoutes bounds the models that one folder can make heed load.
const maxRoutes = 16

// A router is the file of a module that runs other modules for each task, such as query and document.
type router struct {
	Types      map[string]string
	Structure  map[string][]string
	Parameters struct {
		Default  string            `json:"default_route"`
		AnyFirst *bool             `json:"allow_empty_key"`
		Mappings map[string]string `json:"route_mappings"` // by a Python tuple of a task and a modality
	}
}

var mappedTask = regexp.MustCompile(`^\('([^']*)', (?:None|'text')\)$`)

// Routes returns the modules that run for each task that a Router knows, and under "" those for any other.
// It is empty for a folder without modules. Where no route is the default, those under "" are nil.
func Routes(folder fs.FS) (map[string][]Module, error) {
	modules, err := Modules(folder)
	if len(modules) == 0 || err != nil {
		return nil, err
	}
	routers, routes := map[Module]*router{}, map[string][]Module{"": nil}
	for _, m := range modules {
		if m.class() != "Router" && m.class() != "Asym" {
			continue
		}
		if routers[m], err = readRouter(folder, m); err != nil {
			return nil, err
		}
		for _, task := range routers[m].tasks() {
			routes[task] = nil
		}
		if len(routes) > maxRoutes || len(routers) > maxRoutes {
			return nil, files.Unsupportedf("modules.json: there are over %d routes", maxRoutes)
		}
	}
	for task := range routes {
		routes[task] = follow(modules, routers, task)
	}
	return routes, nil
}

// Usual returns the modules of the default route, or else of the first by name.
func Usual(routes map[string][]Module) []Module {
	for _, task := range slices.Sorted(maps.Keys(routes)) {
		if routes[task] != nil {
			return routes[task]
		}
	}
	return nil
}

func follow(modules []Module, routers map[Module]*router, task string) (flat []Module) {
	for _, m := range modules {
		r := routers[m]
		if r == nil {
			flat = append(flat, m)
			continue
		}
		names, ok := r.Structure[r.route(task)]
		if !ok {
			return nil
		}
		for _, name := range names {
			flat = append(flat, Module{path.Join(m.Path, name), r.Types[name]})
		}
	}
	return flat
}

func readRouter(folder fs.FS, m Module) (*router, error) {
	sub, err := m.Folder(folder)
	if err != nil {
		return nil, err
	}
	reader, file := files.Reader{FS: sub}, "router_config.json"
	defer reader.Close()
	if !reader.Has(file) {
		file = "config.json"
	}
	r, raw := new(router), struct{ Structure json.RawMessage }{}
	if err := cmp.Or(reader.ReadJSON(file, r), reader.ReadJSON(file, &raw)); err != nil {
		return nil, fmt.Errorf("the Router in %q: %w", m.Path, err)
	}
	if p := &r.Parameters; p.Default == "" && (p.AnyFirst == nil || *p.AnyFirst) {
		p.Default = gjson.GetBytes(raw.Structure, "@keys.0").Str
	}
	return r, nil
}

func (r *router) tasks() []string {
	tasks := slices.Collect(maps.Keys(r.Structure))
	for key := range r.Parameters.Mappings {
		if task := mappedTask.FindStringSubmatch(key); task != nil {
			tasks = append(tasks, task[1])
		}
	}
	return tasks
}

// route names the one that a text takes for a task, in sentence-transformers' order of preference.
func (r *router) route(task string) string {
	mapped := r.Parameters.Mappings
	named := func(route string) string {
		if r.Structure[route] == nil {
			return ""
		}
		return route
	}
	return cmp.Or(mapped["('"+task+"', 'text')"], mapped["('"+task+"', None)"], mapped["(None, 'text')"], mapped["(None, None)"],
		named(task), named("text"), r.Parameters.Default)
}
