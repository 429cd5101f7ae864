package shell

// IsSafeCall reports whether argv, run in dir, is read-only and prints no credentials.
func (a Analyzer) IsSafeCall(dir string, argv []string) bool {
	w := commandWalker{Analyzer: a, dir: dir}
	return w.isReadOnlyCall(argv[0], argv[1:]) && !w.MayPrintCredentials
}
