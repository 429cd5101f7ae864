package refactor

// The keywords of each language, with the names that have a fixed meaning in it.
const (
	goKeywords = `_ break case chan const continue default defer else fallthrough for func go goto if import init interface main map package range return
		select struct switch type var`
	pythonKeywords = `False None True and as assert async await break class continue def del elif else except finally for from global if import in is
		lambda nonlocal not or pass raise return try while with yield`
	scriptKeywords = `arguments await break case catch class const constructor continue debugger default delete do else enum eval export exports extends false finally
		for function if implements import in instanceof interface let module new null package private protected public require return static super switch this throw
		true try typeof undefined var void while with yield`
	rustKeywords = `_ Self abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl in let loop macro
		match mod move mut override priv pub ref return self static struct super trait true try type typeof unsafe unsized use virtual where while yield`
	javaKeywords = `_ abstract assert boolean break byte case catch char class const continue default do double else enum extends false final finally float for
		goto if implements import instanceof int interface long native new null package private protected public record return short static strictfp super switch
		synchronized this throw throws transient true try var void volatile while yield`
	cKeywords = `NULL asm auto bool break case char const continue default do double else enum extern false float for goto if inline int long main register restrict
		return short signed sizeof static struct switch true typedef typeof union unsigned void volatile while
		abort abs assert calloc close errno exit free index link log malloc memcpy memset open printf puts rand read realloc remove rename signal strlen system time write`
)

// goDynamicMethods are called through type assertions or reflection, which need no import.
const goDynamicMethods = `As Error Format GoString GobDecode GobEncode Is LogValue MarshalBinary MarshalJSON MarshalText MarshalXML MarshalYAML Scan String
	UnmarshalBinary UnmarshalJSON UnmarshalText UnmarshalXML UnmarshalYAML Unwrap Value`

// The member names that standard and widely used libraries define. A value of
// unknown type may have one of them, even if the repository declares it only once.
const (
	commonMembers = `abort abs accept add address all any append apply args at begin bind body buffer build bytes call cancel capacity cause clear clone close code
		commit compare compile concat connect contains context copy count create data date debug decode default delete done dump emit empty encode encoding end entries
		equal equals error errors exec execute exists exit extend file fill filter find finish first flags flatten flush format from get group groups has hash head
		header headers host id index info init input insert items join json key keys kill kind last length level limit line lines link list listen load lock log map
		match matches max merge message method min mode name new next now of offset open options output parent parse path pattern peek pop port position post print
		push put query range read reduce release remove rename repeat replace request reset resolve response result reverse run save search seek select send set size
		skip sleep slice sort source split start state status stderr stdin stdout step stop stream strip sum take test text time timeout title trim type unlock
		update url use value values version wait warn width write zip`
	pythonMembers = commonMembers + ` acquire add_argument appendleft capitalize casefold center closed day days difference discard endswith errno exc_info
		exception extendleft fileno filename findall format_map fromkeys getvalue hour imag intersection is_dir is_file isalnum isalpha isatty isdigit isidentifier
		islower isoformat isspace isupper ljust lower lstrip maxlen minute mkdir month most_common move_to_end parse_args partition pid popitem popleft read_bytes
		read_text readable readinto readline readlines real removeprefix removesuffix returncode rfind rjust rotate rpartition rsplit rstrip second seconds seekable
		setUp setdefault span splitlines startswith stat status_code stem strftime sub submit suffix tearDown tell throw total_seconds translate truncate union unlink
		upper warning writable write_bytes write_text writelines year zfill`
	scriptMembers = commonMembers + ` addEventListener addListener appendChild argv assign catch charAt charCodeAt children className codePointAt componentDidMount
		cwd destroy endsWith env every finally findIndex flat flatMap forEach getAttribute getHeader getTime hasOwnProperty hostname href includes indexOf isArray
		isTTY lastIndex lastIndexOf listenerCount listeners localeCompare matchAll normalize off on once padEnd padStart pathname pause pipe prototype protocol
		querySelector readFile reject removeAllListeners removeHeader removeListener render replaceAll resume return setAttribute setEncoding setHeader setTimeout shift
		signal socket some splice stack startsWith statusCode stringify style substr substring target then throw toFixed toISOString toJSON toLowerCase toString
		toUpperCase trimEnd trimStart unshift valueOf writeFile writeHead`
	rustMembers = commonMembers + ` Err None Ok Some and_then as_bytes as_deref as_mut as_ptr as_ref as_slice as_str binary_search borrow borrow_mut by_ref chain
		char_indices chars checked_add checked_mul checked_sub chunks cloned cmp collect contains_key copied copy_from_slice dedup deref difference display drain drop
		ends_with entry enumerate eq err expect extend_from_slice field filter_map flat_map fmt fold for_each from_bytes from_iter from_str from_u32 from_utf8 get_mut
		get_ref intersection into into_bytes into_inner into_iter is_ascii is_empty is_err is_match is_none is_ok is_some iter iter_mut last_mut len len_utf8 map_err
		map_or next_back nth ok ok_or or or_else partial_cmp pow push_str read_to_end read_to_string recv reserve resize retain rev rfind saturating_add saturating_sub
		shrink_to_fit size_hint sort_by span split_at split_off starts_with strip_prefix swap to_owned to_string to_vec truncate try_from try_into union unwrap
		unwrap_or unwrap_or_else windows with_capacity wrapping_add write_all write_char write_fmt write_str`
	javaMembers = commonMembers + ` addAll asList available charAt collect compareTo computeIfAbsent containsAll containsKey doubleValue endsWith entrySet floatValue
		forEach getAnnotation getBytes getCause getClass getKey getMessage getName getOrDefault getPath getRawType getTime getType getValue hasNext hashCode indexOf
		intValue isEmpty isEqualTo isPresent iterator keySet lastIndexOf longValue main mark newInstance notify ordinal orElse println putAll readLine readObject
		readResolve removeAll retainAll serialVersionUID setValue startsWith subList subSequence substring toArray toList toLowerCase toString toUpperCase valueOf
		writeObject writeReplace addSuppressed fillInStackTrace forEachRemaining getLocalizedMessage getStackTrace getSuppressed initCause notifyAll
		printStackTrace setStackTrace spliterator`
	cMembers = `d_name events fd iov_base iov_len quot rem sa_flags sa_handler sin_addr sin_port st_mode st_mtime st_size tv_nsec tv_sec tv_usec`
)

// standardBaseTypes are base types whose members are all in the lists above, or have reserved names.
const standardBaseTypes = `ABC AutoCloseable Cloneable Closeable Comparable Error EventEmitter Exception Flushable Generic IOException Iterable Iterator
	NamedTuple Object Protocol Runnable RuntimeError RuntimeException Serializable TypeError ValueError object`

// knownModules are the modules whose classes are in pythonRuntimeMembers or scriptRuntimeMembers.
const knownModules = `__future__ abc assert assert/strict collections collections.abc contextlib copy csv dataclasses datetime decimal enum events fractions fs functools
	heapq io itertools json logging math os os.path path pathlib pytest random re string sys test time typing unittest unittest.mock util`

// protocolMethods are the methods that Python's or JavaScript's standard library calls on an object of any type.
const protocolMethods = `fileno flush handleEvent keys next read readinto readline seek tell then toJSON toString valueOf write`

// javaImplicitMembers are inherited from Object, or found by name in serialization.
const javaImplicitMembers = `clone equals finalize hashCode readObject readObjectNoData readResolve serialPersistentFields serialVersionUID toString writeObject writeReplace`
