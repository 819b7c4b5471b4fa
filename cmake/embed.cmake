# Script: writes OUTPUT, a C++ table of the FILES (separated by "|") below ROOT.
string(REPLACE "|" ";" files "${FILES}")
set(entries "")
foreach(path IN LISTS files)
  file(READ ${ROOT}/${path} content)
  string(APPEND entries "      {\"${path}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.hpp\"

const std::vector<fabricast::EmbeddedFile>& fabricast::embedded_files() {
  static const std::vector<EmbeddedFile> files{
${entries}  };
  return files;
}
")
