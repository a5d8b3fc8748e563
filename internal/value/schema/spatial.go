package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// defaultCRS is longitude and latitude on WGS 84.
const defaultCRS = "OGC:CRS84"

// EdgeAlgorithms are the ways to join two points of a geography, as Parquet numbers them.
var EdgeAlgorithms = []string{"spherical", "vincenty", "thomas", "andoyer", "karney"}

// GeometryOf returns the type of shapes in a coordinate reference system, which may be
// given as PROJJSON.
func GeometryOf(crs string) Type {
	var described struct {
		ID struct {
			Authority string
			Code      json.RawMessage
		}
	}
	if json.Unmarshal([]byte(crs), &described) == nil && described.ID.Authority != "" {
		crs = described.ID.Authority + ":" + strings.Trim(string(described.ID.Code), `"`)
	}
	if strings.EqualFold(crs, defaultCRS) {
		crs = ""
	}
	return Type{Kind: Geometry, CRS: crs}
}

// GeographyOf is GeometryOf for shapes whose edges follow the globe.
func GeographyOf(crs, edges string) Type {
	t := GeometryOf(crs)
	t.Kind, t.Edges = Geography, cmp.Or(strings.ToLower(edges), EdgeAlgorithms[0])
	return t
}

// IsSpatial reports whether t is a geometry or a geography.
func (t Type) IsSpatial() bool { return t.Kind == Geometry || t.Kind == Geography }

// SameSpace reports whether the same coordinates are the same shape in two spatial types.
// Longitude comes first in WKB, whatever a system says.
func (t Type) SameSpace(other Type) bool {
	code := func(crs string) string {
		return strings.Replace(strings.ToLower(cmp.Or(crs, "epsg:4326")), "srid:", "epsg:", 1)
	}
	return t.Edges == other.Edges && code(t.CRS) == code(other.CRS)
}

func (t Type) spatialText() string {
	switch {
	case t.Kind == Geography && (t.CRS != "" || t.Edges != EdgeAlgorithms[0]):
		return fmt.Sprintf("%s(%s, %s)", t.Kind, cmp.Or(t.CRS, defaultCRS), t.Edges)
	case t.CRS != "":
		return fmt.Sprintf("%s(%s)", t.Kind, t.CRS)
	default:
		return string(t.Kind)
	}
}

func (p *parser) spatialType(kind Kind) Type {
	var crs, edges string
	if p.accept("(") {
		crs = p.parameter()
		if kind == Geography && p.accept(",") {
			edges = p.parameter()
		}
		p.expect(")")
	}
	if kind == Geometry {
		return GeometryOf(crs)
	}
	t := GeographyOf(crs, edges)
	if !slices.Contains(EdgeAlgorithms, t.Edges) {
		p.fail("expected one of %s", strings.Join(EdgeAlgorithms, ", "))
	}
	return t
}

func (p *parser) parameter() string {
	rest := p.rest()
	end := max(strings.IndexAny(rest, ",)"), 0)
	text := strings.Trim(rest[:end], ` '"`)
	if text == "" {
		p.fail("expected a name such as EPSG:3857")
	}
	p.at += end
	return text
}

// geoArrow is the metadata of a column of WKB.
type geoArrow struct {
	CRS   json.RawMessage `json:"crs"`
	Edges string          `json:"edges,omitempty"`
}

func (t Type) geoArrow() string {
	crs, _ := json.Marshal(cmp.Or(t.CRS, defaultCRS))
	text, _ := json.Marshal(geoArrow{crs, t.Edges})
	return string(text)
}

// fromGeoArrow returns binary for shapes that do not say where they are.
func fromGeoArrow(metadata string) Type {
	var described geoArrow
	if json.Unmarshal([]byte(metadata), &described) != nil || described.CRS == nil || string(described.CRS) == "null" {
		return Of(Binary)
	}
	var crs string
	if json.Unmarshal(described.CRS, &crs) != nil {
		crs = string(described.CRS)
	}
	if described.Edges == "" || described.Edges == "planar" {
		return GeometryOf(crs)
	}
	return GeographyOf(crs, described.Edges)
}
