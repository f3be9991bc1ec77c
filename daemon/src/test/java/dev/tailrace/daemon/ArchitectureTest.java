package dev.tailrace.daemon;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final JavaClasses ALL =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.tailrace");

  @Test
  void theBuilderDependsOnArrowAlone() {
    classes()
        .that()
        .resideInAPackage("dev.tailrace.builder..")
        .should()
        .onlyDependOnClassesThat()
        .resideInAnyPackage(
            "dev.tailrace.builder..",
            "org.apache.arrow..",
            "com.fasterxml.jackson.core..",
            "org.jspecify..",
            "java..",
            "")
        .check(ALL);
  }

  @Test
  void nobodyKnowsAConnectorAndNoConnectorKnowsAnother() {
    noClasses()
        .that()
        .resideOutsideOfPackages("dev.tailrace.source..", "dev.tailrace.sink..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("dev.tailrace.source..", "dev.tailrace.sink..")
        .check(ALL);
    slices()
        .matching("dev.tailrace.[source|sink].(*)..")
        .should()
        .notDependOnEachOther()
        .check(ALL);
  }

  @Test
  void connectorsSeeOnlyTheContracts() {
    noClasses()
        .that()
        .resideInAnyPackage("dev.tailrace.source..", "dev.tailrace.sink..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("..pipeline.runtime..", "..pipeline.state..", "..daemon..")
        .check(ALL);
  }

  @Test
  void decisionsHaveNoThreadClockOrSocket() {
    noClasses()
        .that()
        .resideInAPackage("..pipeline.state..")
        .should()
        .dependOnClassesThat()
        .haveNameMatching("java\\.(net|sql|nio|time|util\\.concurrent|lang\\.(Thread|System)).*")
        .check(ALL);
  }
}
