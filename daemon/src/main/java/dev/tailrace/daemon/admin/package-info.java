/** How commands reach a running daemon: HTTP on a free loopback port, with a token. */
@NullMarked
package dev.tailrace.daemon.admin;

import org.jspecify.annotations.NullMarked;
