// Prints "BASE HEIR", as two path:line places, for each named class or interface and each direct base in the checkout,
// and for each method and the nearest one that it overrides. impls.py runs it.

import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;
import javax.lang.model.element.*;
import javax.lang.model.type.TypeMirror;
import javax.tools.*;

public class Subtypes {
  static final Map<Element, String> places = new LinkedHashMap<>();
  static JavacTask task;

  public static void main(String[] arguments) throws Exception {
    Path root = Path.of(arguments[0]).toRealPath();
    var compiler = ToolProvider.getSystemJavaCompiler();
    var manager = compiler.getStandardFileManager(null, null, null);
    var files = Files.walk(root).filter(path -> path.getFileName().toString().matches("[A-Z]\\w*\\.java")).toList();
    // Libraries are missing, so it must go on past errors.
    var options = List.of("-proc:none", "-XDshould-stop.ifError=FLOW");
    var sources = manager.getJavaFileObjectsFromPaths(files);
    task = (JavacTask) compiler.getTask(null, manager, error -> {}, options, null, sources);
    var units = task.parse();
    task.analyze();

    for (var unit : units) {
      locate(root, unit);
    }
    for (Element heir : places.keySet()) {
      if (heir instanceof TypeElement type) {
        bases(type).forEach(base -> print(base, heir));
      } else {
        printOverridden((ExecutableElement) heir, (TypeElement) heir.getEnclosingElement());
      }
    }
  }

  static void locate(Path root, CompilationUnitTree unit) throws Exception {
    Trees trees = Trees.instance(task);
    String text = unit.getSourceFile().getCharContent(true).toString();
    Path path = root.relativize(Path.of(unit.getSourceFile().toUri()));
    new TreePathScanner<Void, Void>() {
      void add(Tree tree, String pattern) {
        Matcher name = Pattern.compile(pattern).matcher(text);
        var positions = trees.getSourcePositions();
        Element element = trees.getElement(getCurrentPath());
        if (element != null && name.find((int) Math.max(positions.getStartPosition(unit, tree), 0))) {
          places.put(element, path + ":" + unit.getLineMap().getLineNumber(name.end() - 1));
        }
      }

      @Override
      public Void visitClass(ClassTree tree, Void unused) {
        if (!tree.getSimpleName().isEmpty()) {
          add(tree, "(class|interface|enum|record)\\s+" + Pattern.quote(tree.getSimpleName().toString()) + "\\b");
        }
        return super.visitClass(tree, unused);
      }

      @Override
      public Void visitMethod(MethodTree tree, Void unused) {
        if (tree.getReturnType() != null) {
          add(tree, Pattern.quote(tree.getName().toString()) + "\\s*\\(");
        }
        return super.visitMethod(tree, unused);
      }
    }.scan(unit, null);
  }

  static List<TypeElement> bases(TypeElement type) {
    var written = new ArrayList<TypeMirror>(type.getInterfaces());
    written.add(type.getSuperclass());
    return written.stream().map(task.getTypes()::asElement).filter(Objects::nonNull).map(TypeElement.class::cast).toList();
  }

  static void printOverridden(ExecutableElement method, TypeElement type) {
    var owner = (TypeElement) method.getEnclosingElement();
    for (TypeElement base : bases(type)) {
      base.getEnclosedElements().stream()
          .filter(member -> member instanceof ExecutableElement other && task.getElements().overrides(method, other, owner))
          .findFirst()
          .ifPresentOrElse(overridden -> print(overridden, method), () -> printOverridden(method, base));
    }
  }

  static void print(Element base, Element heir) {
    if (places.containsKey(base)) {
      System.out.println(places.get(base) + " " + places.get(heir));
    }
  }
}
