package refactor

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// goDependencies type-checks the declarations of packages outside the repository from their source.
type goDependencies struct {
	fileSet     *token.FileSet
	findPackage func(importPath string) string // nil loads nothing
	packages    map[string]*types.Package
}

// Import returns an empty package if importPath cannot be loaded, so that checking continues.
func (d *goDependencies) Import(importPath string) (*types.Package, error) {
	if importPath == "unsafe" {
		return types.Unsafe, nil
	}
	if loaded := d.packages[importPath]; loaded != nil {
		return loaded, nil
	}
	loaded := types.NewPackage(importPath, goImport{path: importPath}.getName())
	loaded.MarkComplete()
	d.packages[importPath] = loaded
	if d.findPackage == nil {
		return loaded, nil
	}
	context := build.Default
	context.CgoEnabled = false
	if description, err := context.ImportDir(d.findPackage(importPath), 0); err == nil {
		var files []*ast.File
		for _, name := range description.GoFiles {
			if file, err := parser.ParseFile(d.fileSet, filepath.Join(description.Dir, name), nil, parser.SkipObjectResolution); err == nil {
				files = append(files, file)
			}
		}
		config := types.Config{Importer: d, IgnoreFuncBodies: true, Error: func(error) {}}
		d.packages[importPath], _ = config.Check(importPath, d.fileSet, files, nil) // a package with errors is still usable
	}
	return d.packages[importPath], nil
}

// goProgram is one version of the repository's Go files.
type goProgram struct {
	*goDependencies
	sources          map[string]string
	pathsByDirectory map[string][]string
	directories      map[string]string // by import path
	importPaths      map[string]string // by directory
	files            map[string]*ast.File

	// These accumulate over all checked packages and build configurations.
	info           types.Info
	ownPackages    []*types.Package
	typeErrors     []types.Error
	missingImports []string // of the default configuration
}

func newGoProgram(sources map[string]string, dependencies *goDependencies) *goProgram {
	p := &goProgram{goDependencies: dependencies, sources: sources, files: map[string]*ast.File{},
		pathsByDirectory: map[string][]string{}, directories: map[string]string{}, importPaths: map[string]string{},
		info: types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{}}}
	for _, filePath := range slices.Sorted(maps.Keys(sources)) {
		if path.Ext(filePath) == ".go" {
			p.pathsByDirectory[path.Dir(filePath)] = append(p.pathsByDirectory[path.Dir(filePath)], filePath)
		}
	}
	for directory := range p.pathsByDirectory {
		root, suffix := directory, ""
		for sources[path.Join(root, "go.mod")] == "" && root != "." {
			root, suffix = path.Dir(root), path.Join(path.Base(root), suffix)
		}
		importPath := path.Join(modfile.ModulePath([]byte(sources[path.Join(root, "go.mod")])), suffix)
		p.directories[importPath], p.importPaths[directory] = directory, importPath
	}
	return p
}

func (p *goProgram) parseFile(filePath string) *ast.File {
	if p.files[filePath] == nil {
		// With source text, the parser returns a partial file on error; the names that it lacks are reported as unresolved.
		p.files[filePath], _ = parser.ParseFile(p.fileSet, filePath, p.sources[filePath], parser.ParseComments|parser.SkipObjectResolution)
	}
	return p.files[filePath]
}

func (p *goProgram) getLocation(position token.Pos) location {
	resolved := p.fileSet.PositionFor(position, false)
	return location{resolved.Filename, resolved.Offset}
}

// goBuild is the repository under one set of build constraints.
type goBuild struct {
	*goProgram
	context   build.Context
	isDefault bool
	imported  map[string]*types.Package
}

func (p *goProgram) newBuild(system, architecture string, tags []string) *goBuild {
	b := &goBuild{goProgram: p, context: build.Default, imported: map[string]*types.Package{}}
	b.isDefault = system == b.context.GOOS && architecture == b.context.GOARCH && tags == nil
	b.context.GOOS, b.context.GOARCH, b.context.BuildTags, b.context.CgoEnabled, b.context.JoinPath = system, architecture, tags, false, path.Join
	b.context.OpenFile = func(filePath string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(p.sources[filePath])), nil
	}
	return b
}

func (b *goBuild) hasFile(filePath string) bool {
	isMatch, _ := b.context.MatchFile(path.Dir(filePath), path.Base(filePath))
	return isMatch
}

// findBuild returns a build that includes filePath, trying the default one first, or nil.
func (p *goProgram) findBuild(filePath string, defaultBuild *goBuild) *goBuild {
	if defaultBuild.hasFile(filePath) {
		return defaultBuild
	}
	var tags []string
	constraint := regexp.MustCompile(`(?m)^//go:build (.*)`).FindString(p.sources[filePath])
	for _, match := range regexp.MustCompile(`[ (]([\w.]+)`).FindAllStringSubmatch(constraint, -1) { // those that are not negated
		tags = append(tags, match[1])
	}
	platforms := strings.Fields(`linux/amd64 darwin/arm64 windows/amd64 linux/arm64 darwin/amd64 windows/arm64 freebsd/amd64 openbsd/amd64 netbsd/amd64
		dragonfly/amd64 solaris/amd64 plan9/amd64 aix/ppc64 js/wasm wasip1/wasm linux/386 linux/arm linux/riscv64 linux/ppc64le linux/s390x`)
	for _, tags := range [][]string{nil, tags} {
		for _, platform := range platforms {
			if b := p.newBuild(path.Dir(platform), path.Base(platform), tags); b.hasFile(filePath) {
				return b
			}
		}
	}
	return nil
}

// Import type-checks the declarations of a package, without its tests.
func (b *goBuild) Import(importPath string) (*types.Package, error) {
	directory, isOwn := b.directories[importPath]
	if !isOwn {
		loaded, err := b.goDependencies.Import(importPath)
		if b.isDefault && loaded.Scope().Len() == 0 {
			b.missingImports = append(b.missingImports, importPath)
		}
		return loaded, err
	}
	if b.imported[importPath] == nil {
		b.imported[importPath] = types.NewPackage(importPath, path.Base(importPath)) // ends an import cycle
		var files []*ast.File
		for _, filePath := range b.pathsByDirectory[directory] {
			if !strings.HasSuffix(filePath, "_test.go") && b.hasFile(filePath) && b.parseFile(filePath).Name.Name != "main" {
				files = append(files, b.parseFile(filePath))
			}
		}
		config := types.Config{Importer: b, IgnoreFuncBodies: true, FakeImportC: true, Error: func(error) {}}
		b.imported[importPath], _ = config.Check(importPath, b.fileSet, files, nil) // a package with errors is still usable
		b.ownPackages = append(b.ownPackages, b.imported[importPath])
	}
	return b.imported[importPath], nil
}

// checkDirectory type-checks the packages in directory with their tests and function bodies, and returns the paths of their files.
func (b *goBuild) checkDirectory(directory string) (checkedPaths []string) {
	filesByPackage := map[string][]*ast.File{}
	for _, filePath := range b.pathsByDirectory[directory] {
		if b.hasFile(filePath) {
			file := b.parseFile(filePath)
			filesByPackage[file.Name.Name], checkedPaths = append(filesByPackage[file.Name.Name], file), append(checkedPaths, filePath)
		}
	}
	// An external test package, which sorts after its package, also imports the declarations in that package's test files.
	testBuild := &goBuild{b.goProgram, b.context, b.isDefault, b.imported}
	for _, name := range slices.Sorted(maps.Keys(filesByPackage)) {
		importPath := b.importPaths[directory]
		config := types.Config{Importer: testBuild, FakeImportC: true, Error: func(err error) {
			if typeError, isTypeError := err.(types.Error); isTypeError { //nolint:errorlint // the checker does not wrap errors
				b.typeErrors = append(b.typeErrors, typeError)
			}
		}}
		if strings.HasSuffix(name, "_test") {
			importPath += "_test"
		}
		checked, _ := config.Check(importPath, b.fileSet, filesByPackage[name], &b.info) // Error has collected the errors
		b.ownPackages = append(b.ownPackages, checked)
		if filesByPackage[name+"_test"] != nil {
			testBuild.imported = map[string]*types.Package{importPath: checked}
		}
	}
	return checkedPaths
}

// checkFiles type-checks each of paths in a build that includes it, if there is one.
func (p *goProgram) checkFiles(paths []string) (defaultBuild *goBuild) {
	defaultBuild = p.newBuild(build.Default.GOOS, build.Default.GOARCH, nil)
	isChecked := map[string]bool{}
	for _, filePath := range paths {
		if isChecked[filePath] {
			continue
		}
		if b := p.findBuild(filePath, defaultBuild); b != nil {
			for _, checkedPath := range b.checkDirectory(path.Dir(filePath)) {
				isChecked[checkedPath] = true
			}
		}
	}
	return defaultBuild
}
