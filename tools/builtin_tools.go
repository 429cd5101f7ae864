package tools

// ListTools returns the built-in tools.
func (w *Workspace) ListTools() []Tool {
	return []Tool{
		defineTool("read_file", "Read a file, or one symbol. offset is the first line.", "path offset#? limit#? symbol?", true, w.planRead),
		defineTool("list_files", "List files.", "path? glob?", true, w.planList),
		defineTool("search", "Search files for a regex.", "pattern path? glob?", true, w.planSearch),
		defineTool("write_file", "Write a whole file.", "path content", false, w.planWrite),
		w.defineEditTool(),
		defineTool("rename_symbol", "Rename a symbol everywhere.", "path name new_name", false, w.planRename),
		defineTool("delete_file", "Delete a file, or one symbol.", "path symbol?", false, w.planDelete),
		defineTool("move_file", "Rename a file.", "from to", false, w.planMove),
		defineTool("run_command", "Run a shell command.", "command", false, w.planRunCommand),
		defineTool("browser_open", "Show the user a URL.", "url", false, planBrowserOpen),
	}
}
