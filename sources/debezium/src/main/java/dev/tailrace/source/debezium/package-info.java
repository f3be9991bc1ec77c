/**
 * The sources that run Debezium's connectors in this process: MongoDB's, and any other that the
 * user gives.
 */
@NullMarked
package dev.tailrace.source.debezium;

import org.jspecify.annotations.NullMarked;
