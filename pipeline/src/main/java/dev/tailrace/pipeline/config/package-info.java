/** Values that users type, shared by the config file, the commands and the connectors. */
@NullMarked
package dev.tailrace.pipeline.config;

import org.jspecify.annotations.NullMarked;
