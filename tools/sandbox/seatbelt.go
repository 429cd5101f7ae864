package sandbox

import (
	"fmt"
	"strings"
)

// seatbeltBaseProfile is the macOS profile without its paths. Later rules take precedence.
// Loopback is shared with the host, because macOS has no network namespaces.
//
// A Mach service acts outside the sandbox, so only those are reachable that command-line programs
// need for user lookup, temporary directories, preferences, logging, file events and certificates.
// The sandbox.pty extension limits terminal writes to the pseudo-terminals that the command opened.
const seatbeltBaseProfile = `(version 1)
(allow default)
(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny lsopen appleevent-send job-creation file-mount file-unmount user-preference-write)
(deny mach-lookup)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.cfprefsd.daemon")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.diagnosticd")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.sysmond")
  (global-name "com.apple.trustd.agent"))
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write* (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
`

// buildSeatbeltArguments returns the arguments of sandbox-exec that run argv under policy, whose paths must be resolved.
// Paths are passed as parameters, so that they cannot be parsed as profile syntax.
func buildSeatbeltArguments(policy Policy, argv []string) (arguments []string) {
	var profile strings.Builder
	profile.WriteString(seatbeltBaseProfile)
	addRules := func(action, filter string, paths []string) {
		for _, path := range paths {
			name := fmt.Sprintf("PATH%d", len(arguments)/2)
			fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", action, filter, name)
			arguments = append(arguments, "-D", name+"="+path)
		}
	}
	addRules("allow file-write*", "subpath", policy.Writable)
	addRules("deny file-write*", "subpath", policy.ReadOnly)
	addRules("deny file-write-unlink", "literal", policy.Pinned)
	return append(append(arguments, "-p", profile.String()), argv...)
}
