#!/bin/sh
# Installs Mini-claude, finds or starts a server with a model, and runs a task.
set -eu

print_usage() {
	cat <<'END'
usage: cmd/quickstart.sh [--yes] [--prefix DIR] [MODEL]

  MODEL         an Ollama name (default qwen3.5:9b), or a Hugging Face name such as
                HuggingFaceTB/SmolLM2-135M-Instruct, which is converted for Ollama
  --prefix DIR  install under DIR (default ~/.local, or /usr/local for root)
  --yes         do not wait for Enter before downloading

Exit status: 0 success; 1 setup succeeded but the model did not finish the task; 2 setup failed.
END
}

log_info() { printf '==> %s\n' "$*" >&2; }
exit_with_error() {
	printf 'quickstart: %s\n' "$*" >&2
	exit 2
}
has_command() { command -v "$1" >/dev/null 2>&1; }
download_file() {
	has_command curl || exit_with_error "curl is needed to download $1; install it and run this again"
	curl --fail --location --retry 3 --progress-bar --output "$2" "$1"
}

# run_quietly suppresses Ollama's progress output if stderr is not a terminal. On failure it prints the last line.
run_quietly() {
	if [ -t 2 ]; then
		"$@"
	elif ! "$@" 2>"$downloads/log"; then
		tail -n 1 "$downloads/log" >&2
		return 1
	fi
}

# confirm_download prints what the next step downloads and, on a terminal, waits for confirmation.
confirm_download() {
	log_info "This will download $*"
	if [ -z "$yes" ] && [ -t 0 ]; then
		printf '    Press Enter to continue or Ctrl-C to cancel. ' >&2
		read -r _ || exit 2
	fi
}

# require_c_compiler checks the compiler that cgo uses for the tree-sitter parsers. It runs
# the compiler, because on macOS clang exists as a stub without the command line tools.
require_c_compiler() {
	compiler=$(go env CC)
	if echo '#include <stdlib.h>' | $compiler -x c -E - >/dev/null 2>&1; then return; fi
	if [ "$(uname -s)" = Darwin ]; then
		advice='xcode-select --install'
	else
		advice='sudo apt install build-essential (Debian, Ubuntu) or sudo dnf install gcc (Fedora)'
	fi
	exit_with_error "a C compiler is needed, and $compiler is missing or does not work; run $advice, then run this again"
}

install_binaries() {
	confirm_download "the Go modules that go.mod lists, unless they are cached."
	log_info "Installing into $prefix"
	commit=$(git -C "$source" rev-parse --short HEAD 2>/dev/null) || commit=
	CGO_ENABLED=1 GOBIN=$prefix/bin go -C "$source" install -trimpath -tags urfave_cli_no_docs \
		-ldflags "-s -w -X miniclaude/cmd/internal/cli.commit=$commit" ./cmd/git-mc ||
		exit_with_error "the build failed; it requires Go 1.26 or later and write permission for $prefix (see --prefix)"
	"$source/cmd/link-commands.sh" "$prefix/bin/git-mc$(go env GOEXE)" || exit_with_error "cannot create links in $prefix/bin"
	"$prefix/bin/git-mc" __manual "$prefix/share"
}

install_ollama() {
	if has_command brew; then
		confirm_download "Ollama with Homebrew."
		brew install ollama
		return
	fi
	for conda in micromamba mamba conda; do
		if has_command $conda; then
			package='ollama=*=cpu*'
			if has_command nvidia-smi; then package=ollama; fi
			confirm_download "Ollama from conda-forge into $data/ollama."
			$conda create --yes --quiet --prefix "$data/ollama" --override-channels --channel conda-forge "$package"
			return
		fi
	done
	case $(uname -sm) in
	'Linux x86_64') archive=ollama-linux-amd64.tar.zst directory=$data/ollama ;;
	'Linux aarch64') archive=ollama-linux-arm64.tar.zst directory=$data/ollama ;;
	Darwin*) archive=ollama-darwin.tgz directory=$data/ollama/bin ;;
	*) exit_with_error "install Ollama from https://ollama.com/download and run this again" ;;
	esac
	case $archive in *.zst) has_command zstd || exit_with_error "zstd is needed to unpack Ollama; install it and run this again" ;; esac
	confirm_download "$archive, up to 2 GB, from Ollama's GitHub releases into $directory."
	download_file "https://github.com/ollama/ollama/releases/latest/download/$archive" "$downloads/$archive" &&
		mkdir -p "$directory" && tar -xf "$downloads/$archive" -C "$directory"
}

is_ollama_running() { has_command ollama && ollama list >/dev/null 2>&1; }

start_ollama() {
	has_command ollama || install_ollama || exit_with_error "Ollama was not installed; get it from https://ollama.com/download and run this again"
	if is_ollama_running; then return; fi
	# The server needs its own process group, so that Ctrl-C here does not stop it. macOS has no setsid; job control creates one there.
	if has_command setsid; then detach='setsid'; else detach='nohup' && set -m; fi
	OLLAMA_NO_CLOUD=1 $detach ollama serve >"$data/ollama.log" 2>&1 </dev/null &
	server=$!
	set +m
	echo $server >"$data/ollama.pid"
	log_info "Started Ollama. It keeps running; to stop it: kill $server"
	log_info "To start it again: $(command -v ollama) serve"
	for _ in $(seq 60); do
		if is_ollama_running; then return; fi
		kill -0 $server 2>/dev/null || break
		sleep 1
	done
	exit_with_error "Ollama did not start; its log is $data/ollama.log"
}

# convert_model creates the Ollama model $model from the safetensors of the Hugging Face repository $1.
convert_model() {
	confirm_download "the weights of $1 from Hugging Face, about 2 GB for each billion parameters."
	files=${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/main
	mkdir "$downloads/model"
	names='config.json tokenizer.json tokenizer_config.json'
	if download_file "$files/model.safetensors.index.json" "$downloads/index" 2>/dev/null; then
		names="$names $(grep -o 'model-[0-9]*-of-[0-9]*\.safetensors' "$downloads/index" | sort -u)"
	else
		names="$names model.safetensors"
	fi
	for name in $names; do
		download_file "$files/$name" "$downloads/model/$name" ||
			exit_with_error "cannot download $name of $1; check the name, and that the model is public and has safetensors"
	done
	download_file "$files/generation_config.json" "$downloads/model/generation_config.json" 2>/dev/null || true
	echo 'FROM .' >"$downloads/model/Modelfile"
	(cd "$downloads/model" && run_quietly ollama create --quantize q8_0 "$model") ||
		exit_with_error "Ollama cannot convert $1; choose a model of the Llama or Qwen2 family"
}

download_model() {
	hub_repository=
	case $model in
	*:* | */*/*) ;;
	*/*) hub_repository=$model model=$(basename "$model" | tr '[:upper:]' '[:lower:]') ;;
	esac
	if ollama show "$model" >/dev/null 2>&1; then
		log_info "Ollama has $model already."
	elif [ -n "$hub_repository" ]; then
		convert_model "$hub_repository"
	else
		confirm_download "$model from Ollama's registry (5 to 7 GB for 8 or 9 billion parameters)."
		run_quietly ollama pull "$model" || exit_with_error "cannot pull $model; check the name, or pass a Hugging Face name instead (see --help)"
	fi
}

find_server() {
	if [ -n "${MC_ENDPOINT:-}" ]; then
		git mc models || exit_with_error "the server at MC_ENDPOINT is not ready; start it, or unset MC_ENDPOINT"
	elif [ -z "$model${OLLAMA_HOST:-}" ] && ! is_ollama_running && git mc models 2>/dev/null; then
		log_info "Using the server that is running."
	else
		model=${model:-qwen3.5:9b}
		start_ollama
		download_model
		uses_ollama=1
	fi
}

run_task() {
	git init --quiet
	git config user.name Quickstart
	git config user.email quickstart@example.com
	if [ -n "$model" ]; then git config mc.model "$model"; fi
	if [ -n "${uses_ollama:-}" ]; then git config mc.endpoint ''; fi # overrides a global value, so that OLLAMA_HOST is parsed as Ollama does
	printf 'def add(a, b):\n    return a - b\n' >calc.py
	git add calc.py
	git -c commit.gpgSign=false commit --quiet --no-verify --message 'Add calc.py'
	task='The function add in calc.py subtracts. Fix it.'
	log_info "In $PWD: git mc \"$task\""
	MC_MODEL=$model git mc --max-steps 8 "$task"
}

main() {
	yes='' model=${MC_MODEL:-} prefix=$HOME/.local
	if [ "$(id -u)" = 0 ]; then prefix=/usr/local; fi
	while [ $# -gt 0 ]; do
		case $1 in
		-h | --help) print_usage && exit ;;
		-y | --yes) yes=1 ;;
		--prefix=*) prefix=${1#*=} ;;
		--prefix)
			[ $# -gt 1 ] || exit_with_error "--prefix requires a directory"
			prefix=$2 && shift
			;;
		-*) exit_with_error "unknown option $1; see --help" ;;
		*) model=$1 ;;
		esac
		shift
	done
	case $model in
	*[!A-Za-z0-9._:/-]*) exit_with_error "\"$model\" is not a valid model name; see --help" ;;
	*[:-]cloud) exit_with_error "$model runs in Ollama's cloud; choose a local model" ;;
	esac
	has_command git || exit_with_error "git is needed; install it and run this again"
	has_command go || exit_with_error "Go is needed; install it from https://go.dev/dl and run this again"
	require_c_compiler

	source=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
	case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
	data=${XDG_DATA_HOME:-$HOME/.local/share}/miniclaude
	mkdir -p "$data"
	# Not in /tmp, which is often too small for a model.
	downloads=$(mktemp -d "$data/downloads.XXXXXX")
	trap 'rm -rf "$downloads"' EXIT
	trap 'exit 130' INT TERM
	original_path=$PATH
	PATH=$prefix/bin:$PATH:$data/ollama/bin

	install_binaries
	cd "$(mktemp -d "${TMPDIR:-/tmp}/miniclaude-quickstart.XXXXXX")"
	find_server
	status=0
	run_task || status=$?
	case $status in
	0) log_info "Ready. In $PWD, try git mc diff and git mc undo." ;;
	1) log_info "Setup succeeded, but the model did not finish the task. git mc bench compares models." ;;
	130) exit 130 ;;
	*) exit_with_error "the task failed; run git mc doctor to diagnose it" ;;
	esac
	case :$original_path: in
	*:"$prefix/bin":*) ;;
	*) log_info "Add the commands to your PATH: export PATH=\"$prefix/bin:\$PATH\"" ;;
	esac
	return $status
}

main "$@"
