package gitops

const cacheRef = "refs/miniclaude/cache"

func (r *Repo) getCachePath(key string) string {
	name := r.ComputeBlobID([]byte(key)).String()
	return name[:2] + "/" + name[2:]
}

// ReadCache returns the value that WriteCache stored under key.
func (r *Repo) ReadCache(key string) ([]byte, bool) {
	if !r.IsRepository() {
		return nil, false
	}
	value, err := r.ReadBlob(cacheRef + ":" + r.getCachePath(key))
	return value, err == nil
}

// WriteCache stores a recomputable value under key. In a non-repository directory it does nothing.
func (r *Repo) WriteCache(key string, value []byte) error {
	if !r.IsRepository() {
		return nil
	}
	for {
		oldTree, err := r.ResolveRevision(cacheRef)
		if err != nil {
			return err
		}
		objects := r.NewObjectStore()
		tree, err := objects.EditTree(oldTree, map[string]Entry{r.getCachePath(key): NewBlobEntry(objects.AddBlob(value))})
		if err != nil {
			return err
		}
		if err := objects.Flush(); err != nil {
			return err
		}
		err = r.UpdateRefs("miniclaude: cache", RefUpdate{cacheRef, oldTree, tree})
		if currentTree, _ := r.ResolveRevision(cacheRef); err == nil || currentTree == oldTree {
			return err
		}
	}
}
