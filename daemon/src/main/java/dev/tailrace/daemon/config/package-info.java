/** Reads a pipeline's YAML file. */
@NullMarked
package dev.tailrace.daemon.config;

import org.jspecify.annotations.NullMarked;
