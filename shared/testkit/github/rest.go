package github

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"shipit/shared/lists"
)

// call is a REST request that has passed validation.
type call struct {
	*http.Request
	server *Server
	user   *User
	// repo is the one in the path, if there is one.
	repo   *Repo
	body   object
	header http.Header
}

// handler gives the fields that matter to it. Those that the schema also requires are filled in.
type handler func(*call) (status int, body any)

func problem(message string) object {
	return object{"message": message, "documentation_url": "https://docs.github.com/rest"}
}

func notFound() (int, any) { return http.StatusNotFound, problem("Not Found") }

func invalid(message string) (int, any) {
	body := problem("Validation Failed")
	body["errors"] = []any{object{"code": "custom", "message": message}}
	return http.StatusUnprocessableEntity, body
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Server) rest(method, path string, handle handler) apiHandler {
	item := schemas.rest.Paths.Value(path)
	route := &routers.Route{Spec: schemas.rest, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)}
	return func(w http.ResponseWriter, r *http.Request, user *User) {
		c := &call{Request: r, server: s, user: user, header: w.Header()}
		input, err := c.validate(route)
		if err != nil {
			s.violation("request %s %s: %v", method, r.URL, err)
			writeJSON(w, http.StatusBadRequest, problem(err.Error()))
			return
		}
		if !user.charge(w.Header(), "core", 0) {
			writeJSON(w, http.StatusForbidden, problem("API rate limit exceeded for user."))
			return
		}
		status, body := c.dispatch(handle)
		content, err := s.conform(input, status, body)
		if err != nil {
			s.violation("reply %d to %s %s: %v", status, method, r.URL, err)
		}
		if method == http.MethodGet && status == http.StatusOK {
			tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(content))
			w.Header().Set("ETag", tag)
			if r.Header.Get("If-None-Match") == tag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
		}
		user.charge(w.Header(), "core", 1)
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(content)
	}
}

func (c *call) dispatch(handle handler) (int, any) {
	if c.user.readOnly && c.Method != http.MethodGet {
		c.header.Set("X-Accepted-GitHub-Permissions", "contents=write")
		return http.StatusForbidden, problem("Resource not accessible by personal access token")
	}
	if name := c.PathValue("repo"); name != "" {
		if c.repo = c.server.repos[strings.ToLower(c.PathValue("owner")+"/"+name)]; c.repo == nil {
			return notFound()
		}
	}
	return handle(c)
}

// validate is stricter than OpenAPI: a parameter or a property that the schema does not name is a mistake.
func (c *call) validate(route *routers.Route) (*openapi3filter.RequestValidationInput, error) {
	input := &openapi3filter.RequestValidationInput{
		Request: c.Request, Route: route, PathParams: map[string]string{},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	for _, p := range route.Operation.Parameters {
		input.PathParams[p.Value.Name] = c.PathValue(p.Value.Name)
	}
	for name := range c.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return nil, fmt.Errorf("unknown parameter %q", name)
		}
	}
	if err := openapi3filter.ValidateRequest(c.Context(), input); err != nil {
		return nil, err
	}
	if c.Body == nil || route.Operation.RequestBody == nil {
		return input, nil
	}
	if err := json.NewDecoder(c.Body).Decode(&c.body); err != nil && c.ContentLength != 0 {
		return nil, err
	}
	known := route.Operation.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties
	for name := range c.body {
		if known[name] == nil {
			return nil, fmt.Errorf("unknown property %q", name)
		}
	}
	return input, nil
}

// conform completes a reply and validates it. GitHub documents every success, but not every failure.
func (s *Server) conform(input *openapi3filter.RequestValidationInput, status int, body any) ([]byte, error) {
	documented := input.Route.Operation.Responses.Status(status)
	if documented == nil && status < http.StatusBadRequest {
		return nil, fmt.Errorf("status %d is not documented", status)
	}
	if body == nil {
		return nil, nil
	}
	content, err := json.Marshal(body)
	if err != nil || documented == nil || documented.Value.Content.Get("application/json") == nil {
		return content, err
	}
	var plain any
	if err := json.Unmarshal(content, &plain); err != nil {
		return nil, err
	}
	if content, err = json.Marshal(s.fill(documented.Value.Content.Get("application/json").Schema.Value, plain)); err != nil {
		return nil, err
	}
	return content, openapi3filter.ValidateResponse(input.Request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(content)),
	})
}

// fill adds to a value the required properties that it lacks.
func (s *Server) fill(schema *openapi3.Schema, value any) any {
	for _, part := range schema.AllOf {
		value = s.fill(part.Value, value)
	}
	for _, choice := range slices.Concat(schema.OneOf, schema.AnyOf) {
		if filled := s.fill(choice.Value, value); choice.Value.VisitJSON(filled) == nil {
			return filled
		}
	}
	switch value := value.(type) {
	case []any:
		filled := slices.Clone(value)
		for i := range filled {
			if schema.Items != nil {
				filled[i] = s.fill(schema.Items.Value, filled[i])
			}
		}
		return filled
	case object:
		filled := maps.Clone(value)
		for name, property := range schema.Properties {
			if given, ok := value[name]; ok {
				filled[name] = s.fill(property.Value, given)
			} else if slices.Contains(schema.Required, name) {
				filled[name] = s.fill(property.Value, s.placeholder(name, property.Value))
			}
		}
		return filled
	default:
		return value
	}
}

func (s *Server) placeholder(name string, schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time", strings.HasSuffix(name, "_at"), name == "date":
		return "2020-01-01T00:00:00Z"
	case schema.Format == "uri":
		return s.URL
	case schema.Type.Is("string"):
		return ""
	case schema.Type.Is("integer"), schema.Type.Is("number"):
		return 0.0
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("array"):
		return []any{}
	default:
		return object{}
	}
}

func (c *call) text(name string) string {
	text, _ := c.body[name].(string)
	return text
}

func (c *call) texts(name string) []string {
	list, _ := c.body[name].([]any)
	return lists.Map(list, func(item any) string { return fmt.Sprint(item) })
}

// update copies a text property, if the request has it.
func (c *call) update(name string, to *string) {
	if text, ok := c.body[name].(string); ok {
		*to = text
	}
}

func (c *call) number(name string) int {
	n, _ := strconv.Atoi(cmp.Or(c.PathValue(name), c.URL.Query().Get(name)))
	return n
}

// wants reports whether a filter in the query lets a value through.
func (c *call) wants(filter, value string) bool {
	wanted := c.URL.Query().Get(filter)
	return wanted == "" || wanted == "all" || wanted == value
}

// page renders one page of a list, and links to the next.
func page[T any](c *call, list []T, render func(T) object) []object {
	size, number := min(cmp.Or(c.number("per_page"), 30), 100), max(c.number("page"), 1)
	if len(list) > number*size {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, c.server.URL, c.URL.Path, query.Encode()))
	}
	return lists.Map(list[min((number-1)*size, len(list)):min(number*size, len(list))], render)
}

func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}

func newestFirst[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

func find[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}
