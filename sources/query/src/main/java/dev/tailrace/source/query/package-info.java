/** The source that polls: full refreshes and cursors, over any JDBC driver. */
@NullMarked
package dev.tailrace.source.query;

import org.jspecify.annotations.NullMarked;
