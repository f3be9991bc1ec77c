/** Changelogs as files in a folder. */
@NullMarked
package dev.tailrace.sink.files;

import org.jspecify.annotations.NullMarked;
