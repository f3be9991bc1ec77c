/**
 * The MySQL and MariaDB source: the catalog, parallel copies, and rows decoded in place from the
 * binary log.
 */
@NullMarked
package dev.tailrace.source.mysql;

import org.jspecify.annotations.NullMarked;
