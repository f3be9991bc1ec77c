/** What `init` and `check` find out, and the config that `init` writes. */
@NullMarked
package dev.tailrace.daemon.setup;

import org.jspecify.annotations.NullMarked;
