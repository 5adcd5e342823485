;;; Running the suites on a mesh, and starting MPI jobs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support meshes)
  #:use-module (ice-9 popen)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph)
  #:use-module ((morph mpi library) #:select (have-mpi?))
  #:use-module (srfi srfi-1)
  #:use-module (support contract)
  #:use-module (support graphs check)
  #:use-module (support harness)
  #:export (contract-on-mesh
            random-graphs-on-mesh
            run-ranks))

(define (sharder mesh names)
  "Return the procedure that shards an array along each of MESH's axes NAMES.
Which of the array's axes those are depends on its shape alone."
  (lambda (x)
    (let* ((rank (morph-rank x))
           (first (apply + (vector->list (morph-shape x)))))
      (morph-place x (sharded mesh
                              (map (lambda (axis)
                                     (let ((turn (modulo (+ axis first) rank)))
                                       (and (< turn (length names))
                                            (list-ref names turn))))
                                   (iota rank)))))))

(define (replicator mesh)
  (lambda (x) (morph-place x (replicated mesh))))

(define (contract-on-mesh title mesh names . options)
  (apply run-contract title (sharder mesh names) #:fallback (replicator mesh)
         options))

(define (random-graphs-on-mesh title mesh names seed count)
  "Test COUNT graphs from SEED; or as many as TEST_MESH_GRAPHS says."
  (test (simple-format #f "on ~a, random graphs agree with the reference" title)
    (let* ((right? #f)
           (output
            (with-output-to-string
              (lambda ()
                (set! right?
                      (check-seeds seed
                                   (or (and=> (getenv "TEST_MESH_GRAPHS")
                                              string->number)
                                       count)
                                   #:place (sharder mesh names)
                                   #:fallback (replicator mesh)))))))
      (for-each (lambda (line)
                  (unless (or (string-null? line)
                              (string-prefix? "running " line))
                    (display line)
                    (newline)))
                (string-split output #\newline))
      (assert-true right?))))

;; Open MPI keeps to shared memory and the loopback interface, probes no other
;; hardware, and starts more ranks than there are cores, even as root.  The last
;; three are for MPICH.
(define mpi-settings
  '("OMPI_ALLOW_RUN_AS_ROOT=1" "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    "OMPI_MCA_plm=isolated" "OMPI_MCA_oob_tcp_if_include=lo"
    "OMPI_MCA_pml=ob1" "OMPI_MCA_btl=self,vader" "OMPI_MCA_osc=sm"
    "OMPI_MCA_btl_vader_single_copy_mechanism=none"
    "OMPI_MCA_rmaps_base_oversubscribe=1" "OMPI_MCA_mpi_yield_when_idle=1"
    "OMPI_MCA_hwloc_base_binding_policy=none" "HWLOC_COMPONENTS=-gl,-opencl"
    "HYDRA_LAUNCHER=fork" "HYDRA_IFACE=lo" "UCX_TLS=self,posix"))

(define* (run-ranks count expression #:key (timeout 300) (env '()))
  "Like run-guile, for COUNT ranks that each evaluate EXPRESSION, with the
list ENV of NAME=VALUE.  Skip the current test if there is no MPI."
  (unless (and (have-mpi?) (search-path (parse-path (getenv "PATH")) "mpirun"))
    (skip "this build has no MPI"))
  (let* ((pipe (apply open-pipe* OPEN_READ
                      "sh" "-c" "exec \"$@\" 2>&1 < /dev/null" "sh"
                      "timeout" "--kill-after=5" (number->string timeout) "env"
                      (append mpi-settings env
                              (list "mpirun" "-np" (number->string count)
                                    (getenv "GUILE") "-c"
                                    (object->string expression)))))
         (output (get-string-all pipe))
         (status (close-pipe pipe)))
    (values (or (status:exit-val status) (+ 128 (status:term-sig status)))
            output)))
