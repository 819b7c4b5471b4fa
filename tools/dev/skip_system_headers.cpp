// A plugin for clang-tidy 19, which spends most of its time matching every check against the system
// headers, only to drop what it finds there. With this it walks our own declarations alone.
#include <vector>

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>

namespace {

class SkipSystemHeaders : public clang::tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(clang::ast_matchers::MatchFinder* finder) override {
    finder->addMatcher(clang::ast_matchers::decl(), this);
  }

  /// The first match is the translation unit, whose children are chosen right afterwards. The
  /// second widens the scope again, for the checks that follow a call into a library.
  void check(const clang::ast_matchers::MatchFinder::MatchResult& match) override {
    clang::TranslationUnitDecl* const unit = match.Context->getTranslationUnitDecl();
    if (++matches_ == 1) {
      std::vector<clang::Decl*> ours;
      for (clang::Decl* const declaration : unit->decls()) {
        if (!match.SourceManager->isInSystemHeader(declaration->getLocation())) {
          ours.push_back(declaration);
        }
      }
      match.Context->setTraversalScope(ours);
    } else if (matches_ == 2) {
      match.Context->setTraversalScope({unit});
    }
  }

 private:
  long matches_ = 0;
};

struct Module : clang::tidy::ClangTidyModule {
  void addCheckFactories(clang::tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<SkipSystemHeaders>("fabricast-skip-system-headers");
  }
};

const clang::tidy::ClangTidyModuleRegistry::Add<Module> registration("fabricast", "");

}  // namespace
